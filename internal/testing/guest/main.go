// Command guest proves Railyard on what this machine's kernel lacks, by booting
// Debian's kernel under QEMU. docs/guest.md is its manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// options are the flags.
type options struct {
	kernel, module, cases string
	scale                 int
	limit                 time.Duration
	command               []string // replaces the scenario's checks
}

func main() {
	o, names, err := parse(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "guest:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	for _, name := range names {
		if failure := play(ctx, scenarios[name](o), o); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "guest:", err)
		os.Exit(1)
	}
}

func parse(args []string) (o options, names []string, err error) {
	known := strings.Join(slices.Sorted(maps.Keys(scenarios)), ", ")
	flags := flag.NewFlagSet("guest", flag.ContinueOnError)
	flags.Usage = func() {
		fmt.Fprintf(flags.Output(), "Usage: go run ./internal/testing/guest [flags] SCENARIO... [-- COMMAND...]\nThe scenarios are %s.\n", known)
		flags.PrintDefaults()
	}
	flags.StringVar(&o.kernel, "kernel", "", "the `directory` of an unpacked kernel package; by default one is downloaded")
	flags.StringVar(&o.module, "module", "", "the `file` of the XPMEM driver, for the scenario xpmem")
	flags.StringVar(&o.cases, "run", "", "run only the conformance cases that match this `regexp`")
	flags.IntVar(&o.scale, "scale", 6, "give each case this many times its usual 30 s")
	flags.DurationVar(&o.limit, "limit", time.Hour, "end a guest that has run for this long")
	if i := slices.Index(args, "--"); i >= 0 {
		args, o.command = args[:i], args[i+1:]
	}
	if err := flags.Parse(args); err != nil {
		return o, nil, err
	}
	names = flags.Args()
	for _, name := range names {
		if scenarios[name] == nil {
			return o, nil, fmt.Errorf("there is no scenario %q; there are %s, and flags come first", name, known)
		}
	}
	switch _, err := regexp.Compile(o.cases); {
	case err != nil:
		return o, nil, fmt.Errorf("-run: %w", err)
	case len(names) == 0:
		return o, nil, fmt.Errorf("name a scenario: %s", known)
	case o.scale < 1 || o.scale > 1000 || o.limit <= 0:
		return o, nil, errors.New("-scale must be from 1 to 1000, and -limit positive")
	case slices.Contains(names, "xpmem") && o.module == "":
		return o, nil, errors.New("the scenario xpmem needs -module, the path of a built xpmem.ko")
	}
	return o, names, nil
}

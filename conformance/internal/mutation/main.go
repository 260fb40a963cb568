// Command mutation measures the contract cases by the mutants that they catch.
//
// It rewrites the reference transport, the udp example and package stream so that one
// program holds every mutant, each behind a switch. It notes which cases make each
// switch matter, and then runs those cases with that switch on. Run it from the
// root of the repository:
//
//	go run ./conformance/internal/mutation
//
// A mutant that survives counts as breaking the contract, unless harmless.tsv says why
// it does not. Such survivors are printed, each with the key that would list it there.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
)

// A target is a package to mutate, and the harnesses of testdata/subject.go that run it.
type target struct {
	name, dir string
	harnesses []string
}

var targets = []target{
	{"reference", "conformance/internal/reference", []string{"sound", "event-driven", "durable", "best-effort", "lossy-events", "memory-only", "own-rank"}},
	{"udp", "examples/udp", []string{"udp"}},
	{"datagram", "btl/datagram", []string{"udp"}},
	{"stream", "btl/stream", []string{"tcp", "abrupt", "netpoll", "engines", "addresses"}},
}

// goal is the share, in percent, of the mutants that break the contract which must be caught.
const goal = 95

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutation:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) error {
	pattern := flag.String("match", "", "try only the mutants whose keys match this `regexp`")
	jobs := flag.Int("jobs", 5, "how many mutants run at once")
	skipHarmless := flag.Bool("skip-harmless", false, "do not run the mutants that harmless.tsv lists")
	flag.Parse()
	match, err := regexp.Compile(*pattern)
	if err != nil {
		return err
	}
	if *jobs < 1 {
		return errors.New("-jobs must be positive")
	}
	harmless, err := parseHarmless(harmlessText)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "mutation")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	subject, mutants, err := build(ctx, scratch)
	if err != nil {
		return err
	}
	mutants = slices.DeleteFunc(mutants, func(m *mutant) bool { return !match.MatchString(m.key) || *skipHarmless && harmless[m.key] != "" })
	fmt.Fprintf(out, "%d mutants\n", len(mutants))
	if err := subject.survey(ctx, mutants, *jobs); err != nil {
		return err
	}
	controls := subject.try(ctx, mutants, *jobs, func(m *mutant) {
		switch {
		case m.caughtBy == "" && harmless[m.key] == "":
			fmt.Fprintf(out, "survived\t%s\t%s\t%d cases\n", m.key, m.place, m.reach())
		case m.caughtBy != "" && harmless[m.key] != "":
			fmt.Fprintf(out, "caught, but listed as harmless\t%s\t%s\n", m.key, m.caughtBy)
		}
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return report(out, mutants, harmless, controls)
}

package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"github.com/railyard-mpi/railyard/conformance/internal/contract"
)

// ErrUsage marks an error of [Command] that is a mistake in its arguments.
var ErrUsage = errors.New("bad arguments")

// Main is the whole of a program that does what `railyard conform` does, for
// these transports. If [Command] returns an error it exits with 1, or with 2 for
// [ErrUsage].
func Main(harnesses ...Harness) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := Command(ctx, os.Args[1:], os.Stdout, harnesses...)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "conform:", err)
		if errors.Is(err, ErrUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

const usage = `Prove transports, and the stack on top of them.

Usage:
  conform [flags] [TRANSPORT...]

The transports are %s. With none named, all are
tried, and one that cannot work here is skipped.

Flags:
%s`

// Command is `railyard conform`: it calls [Serve], runs what the arguments ask
// for, and writes the report. It returns an error unless some case passed and
// none failed.
func Command(ctx context.Context, args []string, out io.Writer, harnesses ...Harness) error {
	Serve(harnesses...)
	harnesses = slices.Clone(harnesses)
	names := make([]string, len(harnesses))
	for i := range harnesses {
		var err error
		if harnesses[i], err = harnesses[i].resolve(); err != nil {
			return err
		}
		names[i] = harnesses[i].Name
		if slices.Contains(names[:i], names[i]) {
			return fmt.Errorf("two harnesses are named %q", names[i])
		}
	}

	var options Options
	flags := pflag.NewFlagSet("conform", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	asJSON := flags.Bool("json", false, "write the report as JSON")
	asJUnit := flags.Bool("junit", false, "write the report as JUnit XML")
	list := flags.Bool("list", false, "list the cases and the sentences that they check, and run none")
	pattern := flags.String("run", "", "run only the cases whose IDs match this `regexp`")
	flags.DurationVar(&options.Timeout, "timeout", defaultTimeout, "the time that each case may take")
	flags.BoolVar(&options.FailFast, "fail-fast", false, "stop at the first case that fails")
	flags.Uint64Var(&options.Seed, "seed", 0, "the `number` of the first script that the explorer plays")
	flags.BoolVar(&options.Long, "long", false, "also run the cases that need minutes, and 12 GiB of memory")
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		_, err = fmt.Fprintf(out, usage, strings.Join(names, ", "), flags.FlagUsages())
		return err
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUsage, err)
	}

	match, err := regexp.Compile(*pattern)
	if err != nil {
		return fmt.Errorf("%w: --run: %w", ErrUsage, err)
	}
	options.Match = match.MatchString
	cases := slices.DeleteFunc(Cases(), func(c Case) bool { return !options.Match(c.ID) })
	write := Report.WriteTable
	switch {
	case options.Timeout <= 0:
		return fmt.Errorf("%w: --timeout must be positive", ErrUsage)
	case len(cases) == 0:
		return fmt.Errorf("%w: no case matches %q; --list shows them all", ErrUsage, *pattern)
	case *asJSON && *asJUnit:
		return fmt.Errorf("%w: give only one of --json and --junit", ErrUsage)
	case *list:
		return writeList(out, cases, *asJSON)
	case *asJSON:
		write = Report.WriteJSON
	case *asJUnit:
		write = Report.WriteJUnit
	}
	for _, name := range flags.Args() {
		if !slices.Contains(names, name) {
			return fmt.Errorf("%w: there is no transport %q; there are %s", ErrUsage, name, strings.Join(names, ", "))
		}
	}

	report, err := runAll(ctx, harnesses, flags.Args(), options)
	switch err = errors.Join(err, write(report, out)); {
	case err != nil:
		return err
	case report.Count(Fail) > 0:
		return fmt.Errorf("%d of %d cases failed", report.Count(Fail), len(report))
	case report.Count(Pass) == 0:
		return errors.New("every case was skipped, so nothing is proved")
	}
	return nil
}

// runAll runs the named harnesses, or else all that can work here.
func runAll(ctx context.Context, harnesses []Harness, named []string, o Options) (all Report, _ error) {
	for _, h := range harnesses {
		if len(named) > 0 && !slices.Contains(named, h.Name) {
			continue
		}
		report, err := Run(ctx, h, o)
		for i, r := range report {
			if len(named) == 0 && strings.HasPrefix(r.Detail, contract.ErrUnavailable.Error()) {
				report[i].Status = Skip
			}
		}
		all = append(all, report...)
		if err != nil || o.FailFast && all.Count(Fail) > 0 {
			return all, err
		}
	}
	return all, nil
}

func writeList(w io.Writer, cases []Case, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(w).Encode(cases)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, c := range cases {
		fmt.Fprintf(table, "%s\t%s\n", c.ID, c.Cites)
	}
	return table.Flush()
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/location"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/internal/storelink"
)

func ckptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ckpt",
		Short: "List, verify, repair, extract and mark checkpoints",
		Long: `List, verify, repair, extract and mark the checkpoints of the job whose durable
directory is DIR. Without DIR, that is RAILYARD_CKPT_DIR. Without --cache, the
caches are those of RAILYARD_CKPT_CACHE and RAILYARD_CKPT_LEVELS that are here.`,
		Args: func(cmd *cobra.Command, args []string) error { return asUsage(cobra.NoArgs(cmd, args)) },
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		ckptListCommand(), ckptShowCommand(),
		ckptVerdictCommand("verify", "Read every stored byte, and exit with 1 if anything is damaged", store.Archive.Verify),
		ckptVerdictCommand("repair", "Mend damaged files in place, and exit with 1 if any are left", store.Archive.Repair),
		ckptScavengeCommand(), ckptExtractCommand(), ckptPruneCommand(), ckptHaltCommand(),
		ckptPinCommand(), ckptUnpinCommand(), ckptBadCommand(),
	)
	return cmd
}

func asUsage(err error) error {
	if err != nil {
		return usageError{err}
	}
	return nil
}

// An archiveCall is one run of a subcommand of ckpt.
type archiveCall struct {
	store.Archive
	// Dir is for messages. It hides the archive's, which may be a URL with secrets in it.
	Dir    string
	ctx    context.Context
	out    io.Writer
	asJSON bool
}

// archiveCommand returns a subcommand that takes DIR, --cache and --json.
func archiveCommand(name, short string, run func(archiveCall) error) *cobra.Command {
	var call archiveCall
	cmd := &cobra.Command{Use: name + " [flags] [DIR]", Short: short}
	cmd.Flags().StringArrayVar(&call.Caches, "cache", nil, "also look in this cache `DIR`, under every node's name; may be repeated")
	cmd.Flags().BoolVar(&call.asJSON, "json", false, "print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if call.Archive.Dir, err = durableDir(cmd, args); err != nil {
			return err
		}
		call.Dir = location.Name(call.Archive.Dir)
		if len(call.Caches) == 0 {
			if call.Caches, err = cachesOfEnvironment(); err != nil {
				return err
			}
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		call.ctx, call.out, call.Progress = ctx, cmd.OutOrStdout(), progressLines(cmd.ErrOrStderr())
		return run(call)
	}
	return cmd
}

func durableDir(cmd *cobra.Command, args []string) (string, error) {
	dir := strings.TrimSpace(os.Getenv(settings.Variable(settings.CkptDir)))
	if len(args) > 0 {
		dir = args[0]
	}
	if dir == "" {
		return "", usageError{errors.New("name the checkpoint directory, or set RAILYARD_CKPT_DIR")}
	}
	return dir, asUsage(cobra.MaximumNArgs(1)(cmd, args))
}

func cachesOfEnvironment() (caches []string, _ error) {
	levels, err := storelink.ParseLevels(os.Getenv(settings.Variable(settings.CkptLevels)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings.Variable(settings.CkptLevels), err)
	}
	for _, l := range append(levels, store.Level{Cache: strings.TrimSpace(os.Getenv(settings.Variable(settings.CkptCache)))}) {
		if _, err := os.Stat(l.Cache); err == nil && !slices.Contains(caches, l.Cache) {
			caches = append(caches, l.Cache)
		}
	}
	return caches, nil
}

// progressLines prints a line for each further tenth of an operation that takes long.
func progressLines(w io.Writer) func(store.Progress) {
	var last string
	return func(p store.Progress) {
		step := fmt.Sprint(p.Operation, p.ID, p.Done/(p.Total/10+1))
		if step != last {
			last = step
			fmt.Fprintf(w, "%s checkpoint %d: %s of %s\n", p.Operation, p.ID, byteCount(p.Done), byteCount(p.Total))
		}
	}
}

func byteCount(n int64) string {
	if n < 1024 {
		return strconv.FormatInt(n, 10) + " B"
	}
	size, unit := float64(n)/1024, 0
	for ; size >= 1024; size /= 1024 {
		unit++
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}

func ckptVerdictCommand(name, short string, judge func(store.Archive, context.Context, uint64) ([]store.Verdict, error)) *cobra.Command {
	var id uint64 = store.All
	cmd := archiveCommand(name, short, func(c archiveCall) error {
		verdicts, err := judge(c.Archive, c.ctx, id)
		if err != nil && !errors.Is(err, store.ErrNoCheckpoint) {
			return err
		}
		if c.asJSON {
			err = writeJSON(c.out, append([]store.Verdict{}, verdicts...))
		} else {
			err = printVerdicts(c.out, verdicts)
		}
		if slices.ContainsFunc(verdicts, func(v store.Verdict) bool { return !v.Sound() }) {
			return fmt.Errorf("%s has damaged checkpoints", c.Dir)
		}
		return err
	})
	cmd.Flags().Var(decimal[uint64]{&id}, "id", "only this checkpoint")
	return cmd
}

func printVerdicts(w io.Writer, verdicts []store.Verdict) error {
	var b strings.Builder
	if len(verdicts) == 0 {
		b.WriteString("no checkpoints\n")
	}
	for _, v := range verdicts {
		switch {
		case v.Unusable != "":
			fmt.Fprintf(&b, "checkpoint %d: unusable: %s\n", v.ID, v.Unusable)
		case len(v.Damage) > 0:
			fmt.Fprintf(&b, "checkpoint %d: damaged, but a job can restore it\n", v.ID)
		default:
			fmt.Fprintf(&b, "checkpoint %d: ok\n", v.ID)
		}
		for _, d := range v.Repaired {
			fmt.Fprintf(&b, "  repaired %s\n", d.Path)
		}
		for _, d := range v.Damage {
			fmt.Fprintf(&b, "  %s: %s\n", d.Path, d.Problem)
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func ckptScavengeCommand() *cobra.Command {
	cmd := archiveCommand("scavenge", "Copy a dead job's newest checkpoint from its caches to DIR", func(c archiveCall) error {
		if len(c.Caches) == 0 {
			return usageError{errors.New("name a cache with --cache, or set RAILYARD_CKPT_CACHE")}
		}
		s, err := c.Scavenge(c.ctx)
		if err != nil {
			return err
		} else if c.asJSON {
			return writeJSON(c.out, s)
		}
		for _, why := range s.Skipped {
			fmt.Fprintln(c.out, "skipped", why)
		}
		for _, id := range s.Bad {
			fmt.Fprintf(c.out, "skipped checkpoint %d, which is marked bad\n", id)
		}
		for _, id := range s.Pinned {
			fmt.Fprintf(c.out, "pinned checkpoint %d was copied to %s\n", id, c.Dir)
		}
		outcome := "is already in"
		if s.Copied {
			outcome = "was copied to"
		}
		if len(s.Rebuilt) > 0 {
			fmt.Fprintln(c.out, "rebuilt the files of ranks", joinRanks(s.Rebuilt))
		}
		_, err = fmt.Fprintf(c.out, "checkpoint %d %s %s\n", s.ID, outcome, c.Dir)
		return err
	})
	cmd.Long = cmd.Short + `, rebuilding what is missing.
Where each node sees only its own cache, run it on one node after another: each
run keeps what it finds in DIR, and the first that has enough finishes.`
	return cmd
}

func ckptPruneCommand() *cobra.Command {
	keep := 2
	cmd := archiveCommand("prune", "Remove all but the newest checkpoints that are whole, and the pinned", func(c archiveCall) error {
		if keep < 1 {
			return usageError{errors.New("--keep must be at least 1")}
		}
		removed, err := c.Prune(c.ctx, keep)
		if c.asJSON {
			return errors.Join(err, writeJSON(c.out, append([]string{}, removed...)))
		}
		for _, dir := range removed {
			fmt.Fprintln(c.out, "removed", dir)
		}
		return err
	})
	cmd.Flags().Var(decimal[int]{&keep}, "keep", "how many to keep, in DIR and in the caches")
	return cmd
}

func ckptHaltCommand() *cobra.Command {
	var cancel bool
	cmd := &cobra.Command{Use: "halt [flags] [DIR]", Short: "Ask the job to save a checkpoint and stop"}
	cmd.Flags().BoolVar(&cancel, "cancel", false, "withdraw the request")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := durableDir(cmd, args)
		if err != nil {
			return err
		} else if cancel {
			return store.ClearHalt(dir)
		}
		if err := store.Halt(dir); err != nil {
			return err
		}
		if store.Idle(dir) {
			fmt.Fprintf(cmd.ErrOrStderr(), "railyard: no job has %s open; one that has not begun yet will not obey\n", location.Name(dir))
		}
		return nil
	}
	return cmd
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/ckpt/store"
)

// A marking is what a subcommand does to a checkpoint's marks.
type marking struct {
	apply   func(store.Archive, context.Context, uint64) error
	outcome string // what the checkpoint then is
	// notes, unless it is nil, says what follows that the user may not expect.
	notes func(all []store.Summary, ids []uint64) []string
}

// markCommand returns a subcommand that takes --id.
func markCommand(name, short, long string, m *marking) *cobra.Command {
	var ids decimals
	cmd := archiveCommand(name, short, func(c archiveCall) error {
		if len(ids) == 0 || slices.Contains(ids, 0) {
			return usageError{errors.New("name the checkpoints with --id, by the numbers that railyard ckpt ls shows")}
		}
		for _, id := range ids {
			if err := m.apply(c.Archive, c.ctx, id); err != nil {
				return err
			}
			if !c.asJSON {
				fmt.Fprintf(c.out, "checkpoint %d is %s\n", id, m.outcome)
			}
		}
		summaries, err := c.List(c.ctx)
		if err != nil {
			return err
		}
		if c.asJSON {
			return writeJSON(c.out, slices.DeleteFunc(summaries, func(s store.Summary) bool { return !slices.Contains(ids, s.ID) }))
		}
		if m.notes != nil {
			for _, note := range m.notes(summaries, ids) {
				fmt.Fprintln(c.out, note)
			}
		}
		return nil
	})
	cmd.Long = short + ".\n" + long
	cmd.Flags().Var(&ids, "id", "the `NUMBERS` of the checkpoints, with commas between")
	return cmd
}

// onlyCached tells of the pinned checkpoints that have yet to reach the directory.
func onlyCached(summaries []store.Summary, ids []uint64) (notes []string) {
	for _, id := range ids {
		durable := slices.ContainsFunc(summaries, func(s store.Summary) bool {
			return s.ID == id && slices.ContainsFunc(s.Copies, func(c store.Copy) bool { return c.Durable })
		})
		if !durable {
			notes = append(notes, fmt.Sprintf("checkpoint %d is only in the caches until the job next saves or closes, or railyard ckpt scavenge copies it", id))
		}
	}
	return notes
}

// nextRestart tells which checkpoint is now the one to go on from.
func nextRestart(summaries []store.Summary, _ []uint64) []string {
	at := slices.IndexFunc(summaries, func(s store.Summary) bool { return !s.Bad && !s.OutOfLine && s.Problem == "" })
	if at < 0 {
		return []string{"no checkpoint in sight is left for a restart"}
	}
	note := fmt.Sprintf("of those in sight, a restart takes checkpoint %d", summaries[at].ID)
	if slices.ContainsFunc(summaries[at:], func(s store.Summary) bool { return s.Bad && !s.OutOfLine }) {
		note += ", which came from a bad one: mark it too if it has the same fault"
	}
	return []string{note}
}

func ckptPinCommand() *cobra.Command {
	return markCommand("pin", "Keep a checkpoint for good", "Neither a job, live or later, nor prune removes it.",
		&marking{store.Archive.Pin, "pinned", onlyCached})
}

func ckptUnpinCommand() *cobra.Command {
	return markCommand("unpin", "Let a pinned checkpoint go like any other", "That includes those of RAILYARD_CKPT_KEEP_EVERY.",
		&marking{store.Archive.Unpin, "not pinned", nil})
}

func ckptBadCommand() *cobra.Command {
	m := &marking{store.Archive.MarkBad, "marked bad", nextRestart}
	cmd := markCommand("bad", "Keep jobs from going on from a checkpoint", "A restart passes it over, and it does not count among those kept.", m)
	undo := cmd.Flags().Bool("undo", false, "take the mark back")
	cmd.PreRun = func(*cobra.Command, []string) {
		if *undo {
			m.apply, m.outcome = store.Archive.UnmarkBad, "not marked bad"
		}
	}
	return cmd
}

// marksOf returns what ls says of a checkpoint's marks.
func marksOf(s store.Summary) (marks []string) {
	if s.Pinned {
		marks = append(marks, "pinned")
	}
	if s.Bad {
		marks = append(marks, "marked bad")
	}
	return marks
}

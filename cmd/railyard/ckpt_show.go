package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/contents"
)

func ckptListCommand() *cobra.Command {
	return archiveCommand("ls", "List the checkpoints, from the newest", func(c archiveCall) error {
		summaries, err := c.List(c.ctx)
		if err != nil {
			return err
		} else if c.asJSON {
			return writeJSON(c.out, summaries)
		}
		table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ID\tTIME\tRANKS\tSIZE\tWHERE")
		for _, s := range summaries {
			if s.Problem != "" {
				fmt.Fprintf(table, "%d\t-\t-\t-\t%s\n", s.ID, strings.Join(append(marksOf(s), "unusable: "+s.Problem), ", "))
				continue
			}
			var places []string
			for _, one := range s.Copies {
				places = append(places, placeOf(one))
			}
			if len(s.Bases) > 0 {
				places = append(places, fmt.Sprint("increment of ", s.Bases[0]))
			}
			places = append(places, marksOf(s)...)
			if s.OutOfLine {
				places = append(places, "restored only by its number")
			}
			fmt.Fprintf(table, "%d\t%s\t%d\t%s\t%s\n", s.ID, s.Time.Format(time.DateTime), s.Ranks, byteCount(s.Size), strings.Join(places, ", "))
		}
		return table.Flush()
	})
}

func placeOf(c store.Copy) string {
	place := fmt.Sprintf("cache (%s)", c.Scheme)
	if c.Durable {
		place = "durable"
	}
	if len(c.Missing) > 0 {
		place += " with files missing"
	}
	return place
}

// rankFiles is what show reports of one rank.
type rankFiles struct {
	Rank    int              `json:"rank"`
	Files   []store.FileInfo `json:"files"`
	Problem string           `json:"problem,omitempty"`
}

func ckptShowCommand() *cobra.Command {
	var id uint64
	cmd := archiveCommand("show", "Show a checkpoint's variables and files, and the losses that it survives", func(c archiveCall) error {
		summaries, err := c.List(c.ctx)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(summaries, func(s store.Summary) bool { return id == 0 && !s.OutOfLine && !s.Bad || s.ID == id })
		if at < 0 && id != 0 {
			return fmt.Errorf("%s has no checkpoint %d", c.Dir, id)
		} else if at < 0 {
			return fmt.Errorf("%s has no checkpoint that a restart would take: railyard ckpt ls lists any others, and --id shows one", c.Dir)
		}
		s := summaries[at]
		open, err := c.Open(c.ctx, s.ID)
		if err != nil {
			return err
		}
		ranks := make([]rankFiles, open.Ranks)
		var catalog contents.Catalog
		for rank := range ranks {
			files, err := open.Files(c.ctx, rank)
			ranks[rank] = rankFiles{Rank: rank, Files: append([]store.FileInfo{}, files...)}
			if err == nil {
				var items []contents.Item
				items, err = ckpt.InternalItems(c.ctx, open, rank)
				catalog.Add(items)
			}
			if err != nil {
				ranks[rank].Problem = err.Error()
			}
		}
		if err := errors.Join(open.Close(c.ctx), c.ctx.Err()); err != nil {
			return err
		}
		variables := reportVariables(&catalog)
		if c.asJSON {
			return writeJSON(c.out, struct {
				store.Summary
				Variables []variableReport `json:"variables"`
				Contents  []rankFiles      `json:"contents"`
			}{s, variables, ranks})
		}
		return printCheckpoint(c.out, s, variables, ranks)
	})
	cmd.Flags().Var(decimal[uint64]{&id}, "id", "the checkpoint; by default the newest")
	return cmd
}

func printCheckpoint(w io.Writer, s store.Summary, variables []variableReport, ranks []rankFiles) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "checkpoint %d, saved %s by %d ranks, %s\n", s.ID, s.Time.Format(time.DateTime), s.Ranks, byteCount(s.Size))
	for _, c := range s.Copies {
		fmt.Fprintf(table, "\n%s: %s\n", c.Name, placeOf(c))
		if len(c.Missing) > 0 {
			fmt.Fprintf(table, "  files are missing of ranks %s\n", joinRanks(c.Missing))
		}
		if c.Durable && c.Losses >= 0 {
			fmt.Fprintln(table, "  survives the loss of every node")
		} else {
			fmt.Fprintln(table, " ", survival(c.Losses))
		}
		for i, set := range c.Sets {
			fmt.Fprintf(table, "  set %d, ranks %s in %q: %s\n", i, joinRanks(set.Ranks), set.Domains, survival(set.Losses))
		}
	}
	printVariables(table, variables)
	fmt.Fprintln(table, "\nRANK\tSIZE\tFILE")
	for _, r := range ranks {
		if r.Problem != "" {
			fmt.Fprintf(table, "%d\t-\tunreadable: %s\n", r.Rank, printable(r.Problem))
		}
		for _, f := range r.Files {
			fmt.Fprintf(table, "%d\t%s\t%q\n", r.Rank, byteCount(f.Size), f.Name)
		}
	}
	return table.Flush()
}

func survival(losses int) string {
	switch {
	case losses < 0:
		return "has lost more than it is sure to survive"
	case losses == 0:
		return "survives the loss of no failure domain"
	case losses == 1:
		return "survives the loss of any 1 failure domain"
	}
	return fmt.Sprintf("survives the loss of any %d failure domains", losses)
}

func joinRanks(ranks []int) string {
	texts := make([]string, len(ranks))
	for i, rank := range ranks {
		texts[i] = strconv.Itoa(rank)
	}
	return strings.Join(texts, ",")
}

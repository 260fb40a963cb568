package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/ckpt/store"
)

func ckptExtractCommand() *cobra.Command {
	var (
		id       uint64
		rank     int
		name, to string
		cmd      *cobra.Command
	)
	cmd = archiveCommand("extract", "Copy verified files out of a checkpoint", func(c archiveCall) error {
		oneRank, oneName := cmd.Flags().Changed("rank"), cmd.Flags().Changed("name")
		if to == "" && (!oneName || c.asJSON) {
			return usageError{errors.New("give --to DIR, or --name to print one file")}
		}
		open, err := c.Open(c.ctx, id)
		if err != nil {
			return err
		}
		defer open.Close(c.ctx)
		for _, why := range open.Skipped {
			fmt.Fprintln(cmd.ErrOrStderr(), "skipped", why)
		}
		if to == "" {
			f, err := open.Open(c.ctx, rank, name)
			if err == nil {
				_, err = io.Copy(c.out, io.NewSectionReader(f, 0, f.Size))
			}
			return err
		}
		paths, err := open.Extract(c.ctx, to, func(r int, f store.FileInfo) bool {
			return (!oneRank || r == rank) && (!oneName || f.Name == name)
		})
		if err == nil && len(paths) == 0 && (oneRank || oneName) {
			err = fmt.Errorf("checkpoint %d: %w", open.ID, os.ErrNotExist)
		}
		if c.asJSON {
			return errors.Join(err, writeJSON(c.out, append([]string{}, paths...)))
		}
		for _, path := range paths {
			fmt.Fprintln(c.out, path)
		}
		return err
	})
	cmd.Example = "  railyard ckpt extract --to out DIR\n  railyard ckpt extract --rank 2 --name grid DIR > grid.bin"
	cmd.Flags().Uint64Var(&id, "id", store.Newest, "the checkpoint; by default the newest that is whole")
	cmd.Flags().IntVar(&rank, "rank", 0, "only this rank's files; without --to, rank 0's by default")
	cmd.Flags().StringVar(&name, "name", "", "only the file of this name")
	cmd.Flags().StringVar(&to, "to", "", "write each file as `DIR`/rank-N/NAME, not to standard output")
	return cmd
}

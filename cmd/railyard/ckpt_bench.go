package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/bench"
	"github.com/railyard-mpi/railyard/mpi"
)

func storeRows() (names []string) {
	for _, row := range bench.StoreRows() {
		names = append(names, string(row))
	}
	return names
}

func benchStoreCommand() *cobra.Command {
	var (
		job           selfJob
		cfg           bench.StoreConfig
		size, profile string
		schemes       []string
		asJSON        bool
	)
	cmd := &cobra.Command{
		Use:     "ckpt [flags]",
		Short:   "Time checkpoints against plain writes of the same bytes",
		Long:    "Time checkpoints against plain writes of the same bytes.\n\n" + bench.StoreMethod,
		Example: "  railyard bench ckpt\n  railyard bench ckpt --nodes a,b,c,d --schemes xor --dir /scratch",
		Args:    cobra.NoArgs,
	}
	memory := "/dev/shm"
	if _, err := os.Stat(memory); err != nil {
		memory = os.TempDir()
	}
	job.addFlags(cmd, 4, "number of ranks (also -np)")
	flags := cmd.Flags()
	flags.StringVar(&cfg.Dir, "dir", memory, "`DIR` to write in, with room for five times the data of all ranks")
	flags.StringVar(&size, "size", "256M", "bytes for each rank")
	flags.IntVar(&cfg.Rounds, "rounds", 5, "number of rounds")
	flags.StringSliceVar(&schemes, "schemes", storeRows(), "the `SCHEMES` to time")
	flags.BoolVar(&asJSON, "json", false, "print the results as JSON")
	flags.StringVar(&profile, "profile", "", "write each rank's CPU profile to `FILE`.RANK")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		values, err := btl.ParseSettings([]btl.Setting{{Key: "size", Kind: btl.Size, Min: 10, Max: 1 << 40}}, map[string]string{"size": size})
		cfg.Size = values.Int("size")
		if err == nil && cfg.Rounds < 1 {
			err = errors.New("--rounds must be at least 1")
		}
		for _, name := range schemes {
			scheme, bad := store.ParseScheme(name)
			if slices.Contains(storeRows(), name) {
				scheme, bad = store.Scheme(name), nil
			}
			cfg.Schemes, err = append(cfg.Schemes, scheme), errors.Join(err, bad)
		}
		switch {
		case err != nil:
			return usageError{err}
		case !job.member:
			return job.start(cmd, "bench", "ckpt", "--dir="+cfg.Dir, "--size="+size, "--rounds="+strconv.Itoa(cfg.Rounds),
				"--schemes="+strings.Join(schemes, ","), "--json="+strconv.FormatBool(asJSON), "--profile="+profile)
		}
		mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
			return profiled(profile, world.Rank(), func() error {
				table, err := bench.Store(ctx, world, cfg)
				if err != nil || world.Rank() != 0 {
					return err
				} else if asJSON {
					return writeJSON(cmd.OutOrStdout(), table)
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%d ranks of %s in %s\n\n%v", world.Size(), byteCount(int64(cfg.Size)), cfg.Dir, table)
				return err
			})
		})
		return nil
	}
	return cmd
}

package store_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/railyard-mpi/railyard/ckpt/store"
)

// alone is the Group of a job with one rank and no cache, which never talks.
// Package ckpt supplies the Group of an MPI job.
type alone struct{ store.Group }

func (alone) Rank() int { return 0 }
func (alone) Size() int { return 1 }
func (alone) Abandon()  {}

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	run := func(ctx context.Context) (err error) {
		s, err := store.Open(ctx, alone{}, store.Config{Dir: dir})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.Close(ctx)) }()

		count := make([]byte, 1)
		if c, err := s.Restore(ctx); err == nil {
			f, err := c.Open(ctx, 0, "count")
			if err == nil {
				_, err = f.ReadAt(count, 0)
			}
			if err = errors.Join(err, c.Close(ctx)); err != nil {
				return err
			}
		} else if !errors.Is(err, store.ErrNoCheckpoint) {
			return err
		}
		count[0]++
		fmt.Println("run", count[0])

		w := s.Begin()
		return errors.Join(w.Put("count", nil, count), w.Commit(ctx))
	}
	for range 2 {
		if err := run(context.Background()); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// run 1
	// run 2
}

func ExampleArchive_Open() {
	ctx := context.Background()
	c, err := store.Archive{Dir: "testdata/v1/dir"}.Open(ctx, store.Newest)
	if err != nil {
		log.Fatal(err)
	}
	files, err := c.Files(ctx, 2)
	if err != nil {
		log.Fatal(err)
	}
	f, err := c.Open(ctx, 2, files[0].Name)
	if err != nil {
		log.Fatal(err)
	}
	data, err := io.ReadAll(io.NewSectionReader(f, 0, f.Size))
	fmt.Printf("checkpoint %d of %d ranks: read all: %v, %v\n", c.ID, c.Ranks, int64(len(data)) == f.Size, errors.Join(err, c.Close(ctx)))
	// Output: checkpoint 1 of 4 ranks: read all: true, <nil>
}

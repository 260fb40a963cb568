package ckpt_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

// The main loop asks whether it is time to save or to stop. Here a rank asks for
// the stop; a signal, a time limit or `railyard ckpt halt` would do the same.
func ExampleManager_Due() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	program := func(ctx context.Context, world *mpi.Comm) error {
		m, err := ckpt.Open(ctx, world, ckpt.Config{Dir: dir, Interval: 10 * time.Minute})
		if err != nil {
			return err
		}
		var step int
		if err := m.Protect("step", &step); err != nil {
			return err
		}
		if _, err := m.Restore(ctx); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println("starting after step", step)
		}
		for step < 5 {
			step++
			if step == 3 && world.Rank() == 1 {
				m.RequestStop()
			}
			save, stop, err := m.Due(ctx)
			switch {
			case err != nil:
				return err
			case stop:
				return m.Stop(ctx)
			case save:
				if err := m.Save(ctx); err != nil {
					return err
				}
			}
		}
		return m.Close(ctx)
	}
	fmt.Println("stopped:", errors.Is(mpi.RunLocal(context.Background(), 2, program), ckpt.ErrStopped))
	fmt.Println("error:", mpi.RunLocal(context.Background(), 2, program))
	// Output:
	// starting after step 0
	// stopped: true
	// starting after step 3
	// error: <nil>
}

// Three ranks save an array, and two restore it.
func ExampleManager_ProtectBlock() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	program := func(ctx context.Context, world *mpi.Comm) error {
		m, err := ckpt.Open(ctx, world, ckpt.Config{Dir: dir})
		if err != nil {
			return err
		}
		const length = 6
		part := make([]int, length/world.Size())
		offset := world.Rank() * len(part)
		block := ckpt.Block{Global: []int{length}, Offset: []int{offset}, Size: []int{len(part)}}
		if err := m.ProtectBlock("squares", &part, block); err != nil {
			return err
		}
		restored, err := m.Restore(ctx)
		if err != nil {
			return err
		}
		if !restored {
			for i := range part {
				part[i] = (offset + i) * (offset + i)
			}
			err = m.Save(ctx)
		}
		if world.Rank() == 1 {
			fmt.Println("rank 1 of", world.Size(), "has", part)
		}
		return errors.Join(err, m.Close(ctx))
	}
	for _, ranks := range []int{3, 2} {
		if err := mpi.RunLocal(context.Background(), ranks, program); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// rank 1 of 3 has [4 9]
	// rank 1 of 2 has [9 16 25]
}

// State that can write and read itself needs no pointer.
func ExampleManager_ProtectFile() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	program := func(ctx context.Context, world *mpi.Comm) error {
		m, err := ckpt.Open(ctx, world, ckpt.Config{Dir: dir})
		if err != nil {
			return err
		}
		var diary strings.Builder
		write := func(w io.Writer) error { _, err := io.WriteString(w, diary.String()); return err }
		read := func(r io.Reader) error { _, err := io.Copy(&diary, r); return err }
		if err := m.ProtectFile("diary", write, read); err != nil {
			return err
		}
		if _, err := m.Restore(ctx); err != nil {
			return err
		}
		diary.WriteString("ran;")
		fmt.Println(diary.String())
		return errors.Join(m.Save(ctx), m.Close(ctx))
	}
	for range 2 {
		if err := mpi.RunLocal(context.Background(), 1, program); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// ran;
	// ran;ran;
}

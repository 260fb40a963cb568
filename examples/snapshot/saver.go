package main

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// A saver checkpoints a value of type T on each rank, and the messages in flight on the world.
type saver[T any] struct {
	world *mpi.Comm
	own   *mpi.Comm // works while the world is frozen
	cuts  *pml.Checkpointer
	dir   string
	last  int // the number of the last checkpoint, or 0
}

// newSaver is collective.
func newSaver[T any](ctx context.Context, world *mpi.Comm, dir string) (*saver[T], error) {
	own, err := world.Dup(ctx)
	if err != nil {
		return nil, err
	}
	cuts := world.Runtime().Engine().Checkpointer()
	cuts.Exclude(own.PML())
	return &saver[T]{world: world, own: own, cuts: cuts, dir: dir}, nil
}

// A snapshot is one rank's part of a checkpoint.
type snapshot[T any] struct {
	Ranks    int
	State    T
	Messages []message
}

type message struct {
	Source, Tag int
	Signature   uint32
	Payload     []byte
}

// save is collective. It reads state after the Before hooks have run.
func (s *saver[T]) save(ctx context.Context, state *T) error {
	onWorld := func(c *pml.Comm) bool { return c == s.world.PML() }
	cut, err := s.cuts.Quiesce(ctx, s.world.PML(), pml.CutOptions{Saves: onWorld})
	if err != nil {
		return err
	}
	defer cut.Resume()
	taken := snapshot[T]{Ranks: s.world.Size(), State: *state}
	err = cut.Capture(func(m pml.Envelope, payload []byte) error {
		taken.Messages = append(taken.Messages, message{m.Source, m.Tag, m.Signature, slices.Clone(payload)})
		return nil
	})
	if err == nil {
		err = writeFile(s.file(s.last+1), taken)
	}
	if err := s.agree(ctx, err); err != nil {
		return err
	}
	return s.commit(ctx)
}

// restore is collective. It leaves state alone if there is no checkpoint.
func (s *saver[T]) restore(ctx context.Context, state *T) error {
	err := readFile(s.record(), &s.last)
	if errors.Is(err, fs.ErrNotExist) {
		return s.agree(ctx, nil)
	}
	if err == nil {
		err = s.load(state)
	}
	// No rank may send anything new until all have their messages back.
	if err := s.agree(ctx, err); err != nil {
		return err
	}
	s.cuts.Restarted()
	return nil
}

func (s *saver[T]) load(state *T) error {
	var taken snapshot[T]
	if err := readFile(s.file(s.last), &taken); err != nil {
		return err
	}
	if taken.Ranks != s.world.Size() {
		return fmt.Errorf("the checkpoint is of %d ranks, and this job has %d", taken.Ranks, s.world.Size())
	}
	*state = taken.State
	var envelopes []pml.Envelope
	for _, m := range taken.Messages {
		envelopes = append(envelopes, pml.Envelope{Comm: s.world.PML(), Source: m.Source, Tag: m.Tag, Size: len(m.Payload), Signature: m.Signature})
	}
	return s.cuts.Restore(envelopes, nil, func(i int, payload []byte) error {
		copy(payload, taken.Messages[i].Payload)
		return nil
	})
}

// commit makes the files that all have written the last checkpoint, and removes the one before.
func (s *saver[T]) commit(ctx context.Context) error {
	var err error
	if s.world.Rank() == 0 {
		err = writeFile(s.record(), s.last+1)
	}
	if err := s.agree(ctx, err); err != nil {
		return err
	}
	_ = os.Remove(s.file(s.last)) // a file that stays only takes up room
	s.last++
	return nil
}

// agree returns an error on every rank if any rank has one.
func (s *saver[T]) agree(ctx context.Context, own error) error {
	failed := 0
	if own != nil {
		failed = 1
	}
	failures, err := mpi.AllreduceOne(ctx, s.own, failed, mpi.Sum)
	if err != nil {
		return err
	}
	if own == nil && failures > 0 {
		return fmt.Errorf("%d other ranks have failed to use the checkpoint", failures)
	}
	return own
}

// record names the file that holds the number of the last checkpoint.
func (s *saver[T]) record() string { return filepath.Join(s.dir, "last") }

func (s *saver[T]) file(number int) string {
	return filepath.Join(s.dir, fmt.Sprintf("%d.rank%d", number, s.world.Rank()))
}

// writeFile replaces a file in one step, so that a process which dies leaves the old one whole.
func writeFile(path string, value any) error {
	f, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(f).Encode(value), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func readFile(path string, value any) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return gob.NewDecoder(f).Decode(value)
}

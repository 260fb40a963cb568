package store

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
)

// This file lets saves to the caches go on while object storage is unavailable. It is all
// rank 0's to do.

// outage returns an error if the directory is known not to answer. A step that can do without
// it then need not wait to find that out.
func (s *Store) outage() error {
	if s.durable.FS.Traits().Failing {
		return fmt.Errorf("%s: %w: the lock could not be renewed", s.cfg.Dir, ErrUnavailable)
	}
	return nil
}

// recordCached is record for a checkpoint in the caches. In object storage only the first of a run
// must be recorded for them all to count: see format.Run.Open.
func (s *Store) recordCached(r format.Run) error {
	if r.First == r.Last {
		return s.record(r)
	}
	err := s.outage()
	if err == nil {
		err = s.record(r)
	}
	if !errors.Is(err, ErrUnavailable) {
		return err
	}
	s.cfg.Logger.Warn("the checkpoint is safe in the caches, but the directory has not heard of it", "checkpoint", r.Last, "error", err)
	if s.keeps(r.Last) {
		s.latePins = append(s.latePins, r.Last)
	}
	return nil
}

// beginEviction is that of the durable directory, after the pins that an outage has held up.
func (s *Store) beginEviction() (file string, err error) {
	if err := s.outage(); err != nil {
		return "", err
	}
	if err := s.writeLatePins(); err != nil {
		return "", err
	}
	if (s.flushing == nil || s.flushing.task.Done()) && s.evictionLeft.Swap(false) {
		s.noteEviction(s.durable.ClearEvictions())
	}
	file, err = s.durable.BeginEviction()
	if err != nil {
		s.evictionLeft.Store(true)
	}
	return file, err
}

func (s *Store) writeLatePins() error {
	for ; len(s.latePins) > 0; s.latePins = s.latePins[1:] {
		if err := s.durable.Mark(site.Pinned.File(s.latePins[0])); err != nil {
			return err
		}
	}
	return nil
}

// pinUnrecorded pins what KeepEvery would have, had the run before outlived an outage.
func (s *Store) pinUnrecorded(found []source.Candidate) error {
	for _, c := range source.Choose(found, s.line, Newest) {
		if c.ID > s.line.Last() && s.keeps(c.ID) && len(s.line) > 0 && s.line[0].Open {
			s.latePins = append(s.latePins, c.ID)
		}
	}
	return s.writeLatePins()
}

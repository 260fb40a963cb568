package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// This file restores from Config.From. That directory, and its job's caches, are only read: the
// checkpoint is verified where it lies, and the job's first save is its first protection.

// errUnsaved says that the job's own directory has never had a checkpoint, so From is next.
var errUnsaved = errors.New("the job has no checkpoint of its own")

// fromTries bounds how often a restore starts over because From's job has saved meanwhile.
const fromTries = 5

// restoreFrom is collective.
func (s *Store) restoreFrom(ctx context.Context, id uint64) (*Checkpoint, error) {
	from, err := s.cfg.medium.locate(ctx, s.cfg.From)
	located, leave := err == nil, func() {}
	if located {
		defer from.FS.Watch(ctx)()
		leave = from.FS.Close
	}
	var job string
	err = team.Agree(ctx, s.front, err)
	if err == nil {
		job, err = team.Ask(ctx, s.front, func() (string, error) { return checkFrom(from) })
	}
	if err != nil {
		leave()
		return nil, fmt.Errorf("restore from RAILYARD_CKPT_FROM: %w", err)
	}
	r := s.reachOf(ctx, s.front, from, s.cfg.cachesOf(job, s.cfg.Node == s.layout.nodeOf[0]))
	r.foreign = true
	release := func(ctx context.Context) error {
		defer leave()
		s.reading = nil
		return r.close(ctx)
	}
	chain, skipped, err := r.chooseForeign(ctx, from, id)
	if err != nil {
		if closing := release(ctx); !errors.Is(err, ErrAbandoned) && closing != nil {
			err = closing
		}
		return nil, fmt.Errorf("restore from %s, which is RAILYARD_CKPT_FROM: %w", from.Root, err)
	}
	s.Follow(chain[0].ID)
	s.reading = newCheckpoint(chain, r.volumes, skipped, release)
	s.reading.Dir = from.Root
	return s.reading, nil
}

// checkFrom refuses what cannot be another job's directory, and returns that job's name.
func checkFrom(from site.Site) (job string, _ error) {
	if err := checkDurable(from); err != nil {
		return "", err
	}
	job, err := from.Job()
	if errors.Is(err, fs.ErrNotExist) {
		return "", fault.Invalid("there is no directory %s; to start afresh, unset the variable", from.Root)
	}
	return job, err
}

// A history is what a directory records of its checkpoints.
type history struct {
	Line site.Line
	Bad  site.IDs
}

// chooseForeign is choose for another job's directory. If that job is live, it may evict a
// checkpoint that is being verified, so a failure counts only if it has not saved meanwhile.
func (r *reach) chooseForeign(ctx context.Context, from site.Site, id uint64) (source.Chain, []error, error) {
	read := func() (history, error) {
		return team.Ask(ctx, r.team, func() (history, error) {
			line, err := from.Line()
			marks, unread := from.Marks()
			return history{line, marks.Bad}, errors.Join(err, unread)
		})
	}
	h, err := read()
	if err != nil {
		return nil, nil, err
	}
	for tries := 1; ; tries++ {
		chain, skipped, failure := r.tryForeign(ctx, from, h, id)
		if failure == nil || !damage(failure) && !errors.Is(failure, ErrInvalid) || tries == fromTries {
			return chain, skipped, failure
		}
		last := h.Line.Last()
		h, err = read()
		if err != nil {
			return nil, nil, err
		} else if h.Line.Last() == last {
			return nil, nil, failure
		}
		closeAll(r.volumes)
		clear(r.recovered)
	}
}

func (r *reach) tryForeign(ctx context.Context, from site.Site, h history, id uint64) (source.Chain, []error, error) {
	o, err := r.offer(ctx, from.Root, h, id)
	if err != nil {
		return nil, nil, err
	}
	var chain source.Chain
	skipped, err := o.try(ctx, func(c source.Candidate, _ []source.Candidate, _ bool) (err error) {
		chain, _, err = r.recover(ctx, c, o.All)
		return err
	})
	if errors.Is(err, errNothingInLine) {
		_, err = team.Ask(ctx, r.team, func() (bool, error) { return false, r.store.absenceIn(from) })
	}
	return chain, skipped, err
}

// absenceIn explains why From has no checkpoint. That is never a reason to start afresh.
func (s *Store) absenceIn(from site.Site) error {
	saved, err := from.HasSaved()
	switch {
	case err != nil:
		return err
	case saved:
		return fault.Damaged("its job has saved checkpoints, but none is there or in these nodes' caches: " +
			"give this job the same RAILYARD_CKPT_CACHE and nodes, or run railyard ckpt scavenge on that job's")
	case from.Root == s.durable.Root:
		return fault.Invalid("it is this job's own directory, and has no checkpoint; to start afresh, unset the variable")
	}
	if stray := from.Stray(s.cfg.caches()); stray != "" {
		return fault.Invalid("it has no checkpoint of its own, but holds %s: name the other job's durable directory", stray)
	}
	return fault.Invalid("it has no checkpoint; to start afresh, unset the variable")
}

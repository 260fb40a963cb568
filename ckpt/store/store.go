package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/erasure"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/segment"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// A Store is one rank's view of the job's checkpoints. Its calls must not overlap.
type Store struct {
	// Fixed by Open, and shared with the flush.
	cfg         Config
	front       team.Team
	layout      layout
	plans       []plan
	durable     site.Site
	caches      []site.Site // of this node
	readable    []site.Site // the same for reading, with the former sites in each
	leads       bool        // this rank looks after them
	run, launch uint64      // as in a format.Run

	// The same on every rank.
	lastID   uint64
	token    uint64               // the last one given to a copy
	unusable map[format.Name]bool // copies that Restore passed over; changed only while no flush runs
	newest   *newest              // nil until a Commit or a Restore
	line     site.Line
	base     uint64 // see Follow
	chain    chain
	// lastWhole is the checkpoint that Restore took because those after it were lost or damaged.
	// To go on from it is not to go back.
	lastWhole uint64
	pins

	formers    []former
	locks      []io.Closer
	encoder    erasure.Encoder
	compressor *segment.Compressor // made by the first save that compresses
	stage      stage
	prepared   bool // Prepare may have left files
	flushing   *flush
	writing    *Writer
	reading    *Checkpoint
	closed     bool
}

func (s *Store) rank() int { return s.front.Rank() }

// planFor returns the plan for the checkpoint with an ID.
func (s *Store) planFor(id uint64) plan {
	for i, l := range slices.Backward(s.cfg.Levels[1:]) {
		if id%uint64(l.Every) == 0 {
			return s.plans[i+1]
		}
	}
	return s.plans[0]
}

// newName returns the name for another copy of a checkpoint.
func (s *Store) newName(id uint64) format.Name {
	s.token++
	return format.Name{ID: id, Token: s.token}
}

// tended returns the sites that this rank looks after.
func (s *Store) tended() (sites []site.Site) {
	if s.rank() == 0 {
		sites = append(sites, s.durable)
	}
	if s.leads {
		sites = append(sites, s.caches...)
	}
	return sites
}

// warnOnce logs what every rank knows.
func (s *Store) warnOnce(msg string, args ...any) {
	if s.rank() == 0 {
		s.cfg.Logger.Warn(msg, args...)
	}
}

// tidy reports a failure to remove something, which costs space and nothing else.
func (s *Store) tidy(err error) {
	if err != nil {
		s.cfg.Logger.Warn("cannot remove old checkpoint files", "error", err)
	}
}

// idle returns an error unless the store is ready for another operation.
func (s *Store) idle() error {
	switch {
	case s.closed:
		return fault.Invalid("the store is closed")
	case s.writing != nil:
		return fault.Invalid("checkpoint %d has been neither committed nor aborted", s.writing.ID())
	case s.reading != nil:
		return fault.Invalid("checkpoint %d is still open for reading", s.reading.ID)
	}
	return nil
}

// Release unlocks a store that will never be closed, without the other ranks. Nothing may
// be open, and no flush under way: see Unflushed.
func (s *Store) Release() {
	s.closed = true
	s.stage.free()
	if s.prepared {
		for _, at := range append(slices.Clone(s.caches), s.durable) {
			_ = at.DropSpares() // other ranks do the same, and the next Open tries again
		}
	}
	s.unlock()
}

// Close is collective. It ends whatever is open, flushes the newest checkpoint
// unless FlushEvery is Never, and any that are pinned, and unlocks. Even if it fails,
// nothing is left running.
func (s *Store) Close(ctx context.Context) error {
	if s.closed {
		return nil
	}
	var err error
	if s.reading != nil {
		err = s.reading.Close(ctx)
	}
	if s.writing != nil {
		s.writing.draft.close()
		s.writing.ended, s.writing = true, nil
	}
	err = errors.Join(err, s.awaitFlush(ctx))
	if err == nil {
		if s.cfg.FlushEvery != Never {
			err = s.Flush(ctx)
		}
		if !errors.Is(err, ErrAbandoned) {
			err = errors.Join(err, s.finishPinned(ctx))
		}
	}
	for _, at := range s.tended() {
		s.tidy(at.DropSpares())
	}
	s.Release()
	// Nobody returns before all have unlocked, so that the job can open the store again.
	if last := team.Agree(ctx, s.front, nil); err == nil && last != nil {
		return fmt.Errorf("close the checkpoint store: %w", last)
	}
	return err
}

package store

import (
	"fmt"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// What Follow takes besides the ID of a checkpoint.
const (
	// Afresh gives up the earlier checkpoints. They go as new ones take their places.
	Afresh = 0
	// Unrelated sets the earlier checkpoints aside: Restore passes them over, and no save
	// evicts them. It holds from Open until a Restore succeeds.
	Unrelated = format.Unrelated
)

// Follow says which checkpoint the state that is saved next has come from. Restore and
// Commit do that for theirs. It does not communicate, but every rank must say the same.
// Nothing changes in the directory until that save has been committed.
func (s *Store) Follow(id uint64) {
	s.base = id
	if id != Unrelated { // the numbers go on from a checkpoint of Config.From
		s.lastID = max(s.lastID, id)
	}
}

// LastLaunch returns the [Config.Launch] under which the last checkpoint was saved, or 0.
func (s *Store) LastLaunch() uint64 {
	if len(s.line) == 0 {
		return 0
	}
	return s.line[0].Launch
}

// runWith returns this job's run, as it will be with one more checkpoint.
func (s *Store) runWith(id uint64) format.Run {
	if len(s.line) > 0 && s.line[0].Token == s.run && s.line[0].Last == s.base {
		r := s.line[0]
		r.Last = id
		return r
	}
	r := format.Run{First: id, Last: id, Base: s.base, Token: s.run, Launch: s.launch}
	if s.lastID == 0 {
		r.Base = Afresh // there is nothing to set aside
	}
	return r
}

// record adds a committed checkpoint to the directory's line. It is rank 0's to do, and
// until it has, no cached copy counts and nothing may be evicted.
func (s *Store) record(r format.Run) error {
	now, err := s.durable.Line()
	if err != nil {
		return err
	}
	if now.Last() > s.line.Last() && now[0].Token != s.run { // the lock has not kept it out
		return fmt.Errorf("%s is %w: another has saved checkpoint %d there", s.cfg.Dir, ErrLocked, now.Last())
	}
	if err := s.durable.Record(r, s.keeps(r.Last)); err != nil {
		return err
	}
	s.tidy(s.durable.TrimLine())
	if r.Base == Unrelated && r.First == r.Last {
		s.cfg.Logger.Warn("the job has saved without restoring, so the checkpoints before are set aside: "+
			"RAILYARD_CKPT_RESUME=NUMBER restores one, and railyard ckpt prune removes them", "dir", s.cfg.Dir, "last", s.lastID)
	}
	return nil
}

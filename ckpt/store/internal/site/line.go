package site

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// A Line is a durable directory's record of its runs, from the latest. It says which
// checkpoints led to the last one saved. The highest ID does not: a node that was away may
// come back with checkpoints that the job has since gone on without, and a copy of the
// directory shares its caches with the original. A Line is never changed in place.
type Line []format.Run

// A Standing is what a checkpoint is to a line.
type Standing uint8

const (
	// InLine is the last checkpoint saved, or one that led to it.
	InLine Standing = iota
	// Abandoned is one that the job has gone on without, or that is not this directory's.
	Abandoned
	// SetAside is one that a later run has ignored, perhaps by mistake.
	SetAside
)

// Last returns the ID of the last checkpoint saved, or 0.
func (l Line) Last() uint64 {
	if len(l) == 0 {
		return 0
	}
	return l[0].Last
}

// Precedes reports whether the line ends before an ID, as it does if a crash has kept a checkpoint
// from being recorded.
func (l Line) Precedes(id uint64) bool { return len(l) > 0 && id > l[0].Last && !l[0].Open }

// Start returns the ID of the first checkpoint since the job last went back or started afresh, or 0.
func (l Line) Start() uint64 {
	if at := slices.IndexFunc(l, branches); at >= 0 {
		return l[at].First
	}
	return 0
}

// branches reports whether a run did not go on from the checkpoint before its first.
func branches(r format.Run) bool { return r.Base != r.First-1 }

// Standing judges a checkpoint by its ID, and a cached one also by its manifest. Give nil
// for one that is in the directory itself, or whose manifest is lost.
func (l Line) Standing(id uint64, cached *format.Manifest) Standing {
	// Version 1 recorded no runs. Its checkpoints are those of one before all the others.
	own := format.Run{Last: id}
	reach := uint64(math.MaxUint64) // the line goes on from here, towards its beginning
	otherwise := Abandoned
	forgotten := len(l) >= maxRuns // the record of its run may have been trimmed
	for i, r := range l {
		if r.First <= id {
			own, forgotten = r, i >= maxRuns && id > r.Last
			break
		}
		base := r.Base
		if base == format.Unrelated {
			base, otherwise = 0, SetAside
		}
		if r.First <= reach {
			reach = base
		}
	}
	if id > reach || cached != nil && !forgotten && (cached.Run != own.Token || id > own.Last && !own.Open) {
		return otherwise
	}
	return InLine
}

// With returns the line with a run as its latest, in the place of any earlier record of it.
func (l Line) With(r format.Run) Line {
	if len(l) > 0 && l[0].First == r.First {
		l = l[1:]
	}
	return slices.Concat(Line{r}, l)
}

// runsAmong returns the runs that files record, from the latest. A crash may have left two of one.
func runsAmong(entries []disk.Entry) (runs []format.Run) {
	for _, e := range entries {
		if r, ok := format.ParseRun(e.Name); ok {
			runs = append(runs, r)
		}
	}
	slices.SortFunc(runs, func(a, b format.Run) int {
		return cmp.Or(cmp.Compare(b.First, a.First), cmp.Compare(b.Last, a.Last))
	})
	return runs
}

// Line reads the record of runs.
func (s Site) Line() (Line, error) {
	entries, err := s.FS.List(s.Root)
	runs := runsAmong(entries)
	for i := range runs {
		runs[i].Open = s.FS.Traits().Objects
	}
	return slices.CompactFunc(runs, func(a, b format.Run) bool { return a.First == b.First }), err
}

// Record makes a run the latest, and can pin its last checkpoint. The pin comes first, so that
// no crash leaves the checkpoint in the line without it. If it fails, the line is as it was.
func (s Site) Record(r format.Run, pin bool) error {
	files := []string{r.String()}
	if pin {
		files = []string{Pinned.File(r.Last), r.String()}
	}
	for i, file := range files {
		if err := s.Mark(file); err != nil {
			for _, made := range slices.Backward(files[:i+1]) {
				err = errors.Join(err, s.Unmark(made))
			}
			return err
		}
	}
	return nil
}

// maxRuns is how many runs are remembered, besides those that TrimLine spares.
const maxRuns = 64

// TrimLine removes the records that are out of date. It spares those that keep a checkpoint out of
// the line for as long as it may be there: one that is set aside, or pinned, or that the durable
// directory holds for want of any since the line's Start.
func (s Site) TrimLine() error {
	entries, err := s.FS.List(s.Root)
	runs, pinned := runsAmong(entries), marksAmong(entries).Pinned
	start := Line(runs).Start()
	for i, r := range runs {
		spared := r.Base == format.Unrelated || r.First == start || branches(r) && len(pinned) > 0 && pinned[0] < r.First
		if i > 0 && r.First == runs[i-1].First || i >= maxRuns && !spared {
			err = errors.Join(err, s.Unmark(r.String()))
		}
	}
	return err
}

// NeverSaved reports whether it is certain that the job has committed no checkpoint, not
// even to caches that have since been lost.
func (s Site) NeverSaved() bool {
	line, err := s.Line()
	return err == nil && len(line) == 0 && s.Lacks(Saved)
}

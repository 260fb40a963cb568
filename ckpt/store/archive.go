package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/internal/location"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// An Archive is a job's checkpoints as a tool sees them, with no job running.
// The methods that only read may also be used beside a live job, which may then
// remove what they are reading. The others fail with ErrLocked.
type Archive struct {
	// Dir is the job's durable directory.
	Dir string
	// Caches are searched too: of each, the directory of every node that is there.
	Caches []string
	// Progress, if it is not nil, is called a few times a second in long operations.
	Progress func(Progress)

	medium medium
	at     site.Site // of Dir, once a call has located it
}

// All stands for every checkpoint, and Newest for the one that a job would restore,
// where a method takes an ID.
const (
	All    = 0
	Newest = 0
)

// A view is what an archive held at one moment.
type view struct {
	Archive
	sites      []site.Site // the durable one first
	volumes    []source.Volume
	candidates []source.Candidate
	line       site.Line
	marks      site.Marks
	leave      func()
	outage     error            // see noteOutage
	proved     map[string]error // by the names of the copies that were read through
}

// durable returns the site of Dir. It is known within locked, and to a view.
func (a Archive) durable() site.Site { return a.at }

// locate finds the site of Dir for one call, which must end with leave, even after an error.
func (a *Archive) locate(ctx context.Context) (leave func(), err error) {
	if a.at.FS != nil {
		return func() {}, nil
	}
	at, err := a.medium.locate(ctx, a.Dir)
	if err != nil {
		return func() {}, err
	}
	a.at, a.Dir = at, at.Root
	stop := at.FS.Watch(ctx)
	return func() { stop(); at.FS.Close() }, checkDurable(at)
}

// look surveys the archive. The view must be closed, even after an error.
func (a Archive) look(ctx context.Context) (*view, error) {
	leave, err := a.locate(ctx)
	durable := a.durable()
	v := &view{Archive: a, sites: []site.Site{source.Durable: durable}, leave: leave, proved: make(map[string]error)}
	if err != nil {
		return v, err
	}
	job, err := durable.Job()
	if err != nil {
		return v, err
	}
	if v.line, err = durable.Line(); err != nil {
		return v, err
	}
	if v.marks, err = durable.Marks(); err != nil {
		return v, err
	}
	for _, cache := range a.Caches {
		fsys := a.medium.orDefault().fs
		if cache == location.Join(durable.Root, staging) {
			fsys = durable.FS
		}
		nodes, err := fsys.List(cache)
		if err != nil {
			return v, err
		}
		for _, node := range nodes {
			at := site.Site{FS: fsys, Root: location.Join(cache, node.Name, job)}
			_, err := at.FS.List(at.Root)
			if errors.Is(err, ErrUnavailable) {
				return v, err
			}
			if job != "" && err == nil && !slices.Contains(v.sites, at) {
				v.sites = append(v.sites, at)
			}
		}
	}
	for _, at := range v.sites {
		v.volumes = append(v.volumes, &source.Local{Site: at})
	}
	var unlisted error
	v.candidates, err = source.Discover(ctx, v.volumes, func(err error) { unlisted = errors.Join(unlisted, err) })
	return v, errors.Join(err, unlisted)
}

func (v *view) close() {
	closeAll(v.volumes)
	v.leave()
}

// pick returns the checkpoints with an ID, or all that are in line.
func (v *view) pick(id uint64) ([]source.Candidate, error) {
	return v.some(id, source.Choose(v.candidates, v.line, id))
}

// pickStored is pick, but All leaves out only what a cache may as well have lost.
func (v *view) pickStored(id uint64) ([]source.Candidate, error) {
	if id != All {
		return v.pick(id)
	}
	return v.some(id, slices.DeleteFunc(slices.Clone(v.candidates), func(c source.Candidate) bool {
		return !c.Durable() && c.Standing(v.line) == site.Abandoned
	}))
}

// some returns what has been picked for an ID, or says why that is nothing.
func (v *view) some(id uint64, picked []source.Candidate) ([]source.Candidate, error) {
	switch {
	case len(picked) > 0:
		return picked, nil
	case id != All:
		return nil, fault.Invalid("%s has no checkpoint %d", v.Dir, id)
	case !v.durable().NeverSaved():
		return nil, fault.Damaged("the job of %s has saved checkpoints, but none is here: they are in its caches, or lost", v.Dir)
	}
	return nil, fmt.Errorf("%s: %w", v.Dir, ErrNoCheckpoint)
}

func (a Archive) meter(ctx context.Context, operation string, id uint64, total int64) *meter {
	return newMeter(ctx, sched.Host(), Progress{Operation: operation, ID: id, Total: total}, toolInterval, a.Progress)
}

// locked runs f with the directory locked, where it can be.
func (a *Archive) locked(ctx context.Context, f func() error) error {
	leave, err := a.locate(ctx)
	defer leave()
	if err != nil {
		return err
	}
	lock, err := a.durable().Lock()
	if lockFailed(a.durable(), err) {
		return err
	} else if err == nil {
		defer lock.Close()
	}
	return f()
}

// Open opens a checkpoint for reading, and changes nothing. For Newest it first
// reads checkpoints through until it finds one that is whole, and not marked bad.
// By its ID a bad one can be opened, to find out what is wrong with it.
func (a Archive) Open(ctx context.Context, id uint64) (_ *Checkpoint, err error) {
	v, err := a.look(ctx)
	defer func() {
		if err != nil {
			v.close()
		}
	}()
	if err != nil {
		return nil, err
	}
	candidates, err := v.pick(id)
	if err != nil {
		return nil, err
	}
	var skipped []error
	for _, c := range candidates {
		if id == Newest && v.marks.Bad.Has(c.ID) {
			skipped = append(skipped, markedBad(c.ID, v.Dir))
			continue
		}
		chain, err := source.ChainOf(c, v.candidates)
		if err == nil && id == Newest {
			err = v.whole(ctx, c)
		}
		if err == nil {
			open := newCheckpoint(chain, v.volumes, skipped, func(context.Context) error { v.close(); return nil })
			open.progress = a.Progress
			return open, nil
		}
		if err = fmt.Errorf("checkpoint %d: %w", c.ID, err); !damage(err) {
			return nil, err
		}
		skipped = append(skipped, err)
	}
	return nil, errors.Join(skipped...)
}

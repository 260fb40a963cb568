package site

import (
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// A Stock lists the durable directory of a live job. There may be thousands of pinned copies, and
// they never change, so it reads each of them once. A save and a flush may use it at the same time.
type Stock struct {
	mu sync.Mutex
	// pinned has the copies of pinned checkpoints that were found committed. Their manifests have
	// no Parts, which would take memory for every rank of every one.
	pinned map[format.Name]Held
}

// Inventory is the function of that name for the durable directory, with its marks applied.
// No copy may be in the middle of its commit.
func (k *Stock) Inventory(at Site) (all []Held, _ error) {
	names, marks, err := at.contents()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		h, ok, err := k.look(at, name, marks)
		if err != nil {
			return nil, err
		} else if ok {
			h.Pinned, h.Bad = marks.Pinned.Has(name.ID), marks.Bad.Has(name.ID)
			all = append(all, h)
		}
	}
	return all, nil
}

// Unflushed returns the marks, with only those pinned of which the directory has no copy that
// sound accepts. While a flush runs, a copy that is new to the stock may yet be withdrawn, so it
// does not count.
func (k *Stock) Unflushed(at Site, flushing bool, sound func(format.Name) bool) (Marks, error) {
	names, marks, err := at.contents()
	if err != nil {
		return Marks{}, err
	}
	flushed := make(map[uint64]bool)
	for _, name := range names {
		h, known := k.recall(name)
		if !known && !flushing && marks.Pinned.Has(name.ID) {
			h, _, err = k.look(at, name, marks)
			if err != nil {
				return Marks{}, err
			}
		}
		if h.Manifest != nil && sound(name) {
			flushed[name.ID] = true
		}
	}
	marks.Pinned = slices.DeleteFunc(marks.Pinned, func(id uint64) bool { return flushed[id] })
	return marks, nil
}

func (k *Stock) recall(name format.Name) (Held, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	h, ok := k.pinned[name]
	return h, ok
}

// look reports false for a copy that Inventory leaves out.
func (k *Stock) look(at Site, name format.Name, marks Marks) (_ Held, ok bool, _ error) {
	if !marks.Pinned.Has(name.ID) { // it may be about to go, and must not count if it is pinned again
		k.mu.Lock()
		delete(k.pinned, name)
		k.mu.Unlock()
	}
	if h, ok := k.recall(name); ok {
		return h, true, nil
	}
	files, err := at.FS.List(at.Path(name, ""))
	if errors.Is(err, fs.ErrNotExist) {
		return Held{}, false, nil
	} else if err != nil {
		return Held{}, false, err
	}
	holding := Holding{Name: name}
	for _, f := range files {
		holding.Files = append(holding.Files, f.Name)
	}
	h, ok, err := at.held(holding)
	if h.Manifest == nil || !marks.Pinned.Has(name.ID) {
		return h, ok, err
	}
	h.Manifest.Parts, h.Files = nil, nil
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.pinned == nil {
		k.pinned = make(map[format.Name]Held)
	}
	k.pinned[name] = h
	return h, true, nil
}

// contents returns the names of the copies, and the marks, from one listing.
func (s Site) contents() (names []format.Name, _ Marks, _ error) {
	entries, err := s.FS.List(s.Root)
	for _, e := range entries {
		if name, ok := format.ParseName(e.Name); ok && e.Dir {
			names = append(names, name)
		}
	}
	return names, marksAmong(entries), err
}

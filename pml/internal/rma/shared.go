package rma

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/btl"
)

// shared is the memory that all of a window's members address directly. One of them lends it as
// a hidden region, and each of the others maps that. A member's region 0 is its part of it.
//
// Invariant: the program's slices outlast the leases. So the mapping is the window's own, and the
// lender keeps the region registered, which keeps its contents, until every member has finished.
type shared struct {
	memory  []byte
	parts   [][]byte    // by member
	lent    *region     // at the lender
	mapping btl.Mapping // at the others
}

// part returns the memory of a leased region, if that is a member's part.
func (s *shared) part(l *lease) []byte {
	if l.id.Number != 0 || uint(l.member) >= uint(len(s.parts)) || uint64(len(s.parts[l.member])) != l.size {
		return nil
	}
	return s.parts[l.member]
}

// Lend makes memory the window's shared memory, which the other members can then join.
func (w *Window) Lend(memory []byte) error {
	if err := w.Unusable(); err != nil {
		return err
	}
	r := &region{window: w, number: sharedRegion, buf: memory}
	w.regions[r.number] = r
	w.shared = shared{memory: memory, lent: r}
	return nil
}

// JoinRequest returns the access that maps the shared memory which its target has lent.
func JoinRequest() Request { return Request{Action: join, Region: sharedRegion, own: true} }

// join launches such an access.
func (a *Access) join() {
	l := a.lease
	mapping := l.newMapping()
	if mapping == nil {
		a.end(fmt.Errorf("%w: no transport in use can map the memory of rank %d; shm can, on Linux, unless faults are injected",
			errors.ErrUnsupported, l.member))
		return
	}
	l.window.shared = shared{memory: mapping.Bytes(), mapping: mapping}
	a.end(nil)
}

// Shared returns the memory that has been lent or joined, or nil.
func (w *Window) Shared() []byte { return w.shared.memory }

// SetParts says which part of the shared memory each member has as its region 0.
func (w *Window) SetParts(parts [][]byte) { w.shared.parts = parts }

// Unshare lets go of the shared memory of a window whose regions have gone. finished says that no
// member will touch the memory again. Unshare returns it, if this rank lent it and may now free it.
func (w *Window) Unshare(finished bool) (free []byte) {
	s := w.shared
	w.unmapShared()
	if s.lent == nil || !finished {
		return nil
	}
	s.lent.void(nil)
	return s.memory
}

func (w *Window) unmapShared() {
	for l := range w.leases.All() {
		if l.borrowed {
			l.unmap()
		}
	}
	if w.shared.mapping != nil {
		w.shared.mapping.Unmap()
	}
	w.shared = shared{}
}

package rma

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
)

var errWindowFreed = errs.Invalid("the window has been freed")

// An Element describes a window's elements. Every member gives the same.
type Element struct{ Signature, Size uint32 }

// divides reports whether so many bytes are whole elements. It seldom needs a division, which
// would take as long as the rest of a mapped access.
func (e Element) divides(bytes int) bool {
	if e.Size&(e.Size-1) == 0 {
		return bytes&int(e.Size-1) == 0
	}
	return bytes%int(e.Size) == 0
}

// A Window is this rank's part of the memory that a communicator's members let each other reach.
type Window struct {
	endpoint  *Endpoint
	comm      Comm
	id        uint64
	element   Element
	operators []Operator
	kinds     []plumbing.OperatorKind // of each operator
	defined   []Element               // of each of the last operators, which Define has added
	freed     bool

	regions map[uint64]*region
	next    uint64 // the number of the next region
	// published has the regions that have an address, in its order.
	published []*region
	// rails has a path of each rail by whose remote memory members have come.
	rails  []*bml.Path
	leases fifo.List[lease] // that this rank has, on the regions of others
	mapped mappedLeases     // some of those

	queue    lockQueue  // for this rank's lock
	holdings []*holding // of the members' locks, as far as any has been used
	// locksAbandoned is set some time before freed. A lock taken in between could not be unlocked.
	locksAbandoned bool

	shared shared
	fences fences
}

// AddWindow makes a communicator's one window, with no regions yet.
func (e *Endpoint) AddWindow(c Comm, element Element, operators []Operator) (*Window, error) {
	switch {
	case e.windows[c.ID()] != nil:
		return nil, errs.Invalid("the communicator has a window already")
	case len(operators) > maxOperators:
		return nil, errs.Invalid("%d operators are given, and the limit is %d", len(operators), maxOperators)
	case c.Broken() != nil:
		return nil, c.Broken()
	case e.windows == nil:
		e.windows = make(map[uint64]*Window)
	}
	element.Size = max(element.Size, 1)
	w := &Window{
		endpoint: e, comm: c, id: c.ID(), element: element, operators: operators, kinds: make([]plumbing.OperatorKind, len(operators)),
		regions: make(map[uint64]*region),
	}
	e.windows[w.id] = w
	return w, nil
}

// noteRail has later regions registered with the path's rail as they are attached.
func (w *Window) noteRail(path *bml.Path) {
	if !slices.ContainsFunc(w.rails, func(known *bml.Path) bool { return known.Rail() == path.Rail() }) {
		w.rails = append(w.rails, path)
	}
}

// Unusable returns why nothing can start on the window, if so.
func (w *Window) Unusable() error {
	if w.freed {
		return errWindowFreed
	}
	return w.comm.Broken()
}

// Attach lets the members reach buf, and returns the region's number.
func (w *Window) Attach(buf []byte) (number uint64, err error) {
	if err := w.Unusable(); err != nil {
		return 0, err
	}
	if hidden(w.next) {
		return 0, errs.Invalid("the window has no numbers left for regions")
	}
	r := &region{window: w, number: w.next, buf: buf}
	w.regions[r.number] = r
	w.next++
	// Registering may be slow. It is better done now than when a peer waits.
	for _, path := range w.rails {
		r.register(path)
	}
	return r.number, nil
}

// Has reports whether a region is attached, or is being detached.
func (w *Window) Has(number uint64) bool { return w.regions[number] != nil && !hidden(number) }

// Detach takes back a region that the window Has, or that Free has returned. It calls done, perhaps
// at once, when nothing can touch the memory any more.
func (w *Window) Detach(number uint64, done func(error)) {
	r := w.regions[number]
	r.detached = append(r.detached, done)
	r.recall()
}

// Detached returns the error of an access to a member's region that is not attached.
func Detached(member int, number uint64) error {
	return fmt.Errorf("%w: region %d of rank %d has been detached, or was never attached", errs.ErrDetached, number, member)
}

// Free lets nothing new start on the window, and has its leases returned as soon as they are
// idle. It returns the regions that are left to Detach. Forget comes when those have gone.
func (w *Window) Free() (numbers []uint64) {
	w.freed, w.published = true, nil
	for l := range w.leases.All() {
		l.end(errWindowFreed)
	}
	return slices.Sorted(maps.Keys(w.regions))
}

// Forget lets the communicator have another window.
func (w *Window) Forget() {
	if w.endpoint.windows[w.id] == w {
		delete(w.endpoint.windows, w.id)
	}
}

// Regions returns the memory of the regions by number, and the number of the next.
func (w *Window) Regions() (regions map[uint64][]byte, next uint64) {
	regions = make(map[uint64][]byte, len(w.regions))
	for number, r := range w.regions {
		if !r.hidden() {
			regions[number] = r.buf
		}
	}
	return regions, w.next
}

// SkipTo has the next region numbered at least next.
func (w *Window) SkipTo(next uint64) { w.next = max(w.next, next) }

// regions returns the regions of every window, in an order that repeats.
func (e *Endpoint) regions() (all []*region) {
	for _, w := range e.windows {
		all = slices.AppendSeq(all, maps.Values(w.regions))
	}
	slices.SortFunc(all, func(a, b *region) int {
		return cmp.Or(cmp.Compare(a.window.id, b.window.id), cmp.Compare(a.number, b.number))
	})
	return all
}

// Exposes reports whether any of buf is attached to a window, or is a window's shared memory.
func (e *Endpoint) Exposes(buf []byte) bool {
	for _, w := range e.windows {
		if layout.Overlap(w.shared.memory, buf) {
			return true
		}
	}
	return slices.ContainsFunc(e.regions(), func(r *region) bool { return layout.Overlap(r.buf, buf) })
}

// BeginClose recalls every lease. The peers that hold one are Busy until they have returned it.
func (e *Endpoint) BeginClose() {
	e.closing = true
	for _, r := range e.regions() {
		r.recall()
	}
}

// Close ends the detaches that still wait when the rails have been closed, and unmaps all.
func (e *Endpoint) Close(why error) {
	e.Resign()
	for _, w := range e.windows {
		w.unmapShared()
	}
	for _, r := range e.regions() {
		r.keys = nil
		r.forget(why)
	}
}

package pml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
)

// One-sided access has an origin, whose program starts it, and a target, whose
// engine serves it. Its files follow an access from one to the other:
//
//	remote_access.go   the origin starts it, and tries remote memory
//	remote_lease.go    the origin's right to use a region, and its keys
//	remote_request.go  the origin sends it as frames instead
//	remote_serve.go    the target carries those out
//	remote_region.go   the target grants leases, and recalls them to detach
//	remote_flush.go    the origin waits for what it has started
//	remote_wire.go     the frames
//
// An access takes effect once because its frames are sequenced, and because a
// put that remote memory has failed is tried again only when the first attempt
// can no longer land.

// ErrDetached is an access to a region that its rank has detached, or has never
// attached.
var ErrDetached = errors.New("region not attached")

var errWindowFreed = fmt.Errorf("%w: the window has been freed", ErrInvalid)

// An Operator combines each element of in into the same element of acc. It is
// called with the engine locked, and must neither block nor panic.
type Operator func(acc, in []byte)

// A Window is the memory that the members of a communicator let each other
// reach. Its regions are known by number. Keys to remote memory are exchanged on
// first use and are no part of a region's name, so that a name can be saved.
type Window struct {
	comm      *Comm
	layout    Layout
	operators []Operator
	freed     bool

	regions map[uint64]*exposure
	next    uint64 // the number of the next region
	// rails has a path of each rail by whose remote memory members have come.
	rails []*bml.Path

	started started
}

// AddWindow makes this rank's part of the communicator's one window, with no
// regions yet. Every member gives the same layout and operators, of which some
// may be nil. It waits for no other member.
func (c *Comm) AddWindow(l Layout, operators []Operator) (*Window, error) {
	e := c.e
	e.enter()
	defer e.unlock()
	err := c.broken
	switch {
	case e.windows[c.id] != nil:
		err = invalid("the communicator has a window already")
	case len(operators) > maxOperators:
		err = invalid("%d operators are given, and the limit is %d", len(operators), maxOperators)
	}
	if err != nil {
		return nil, c.errorOf("add window", err)
	}
	if e.replay != nil {
		e.replay.forbid(errors.New("the program uses windows"), true)
	}
	l.Size = max(l.Size, 1)
	w := &Window{comm: c, layout: l, operators: slices.Clone(operators), regions: make(map[uint64]*exposure)}
	if e.windows == nil {
		e.windows = make(map[CommID]*Window)
	}
	e.windows[c.id] = w
	return w, nil
}

func (c *Comm) errorOf(op string, err error) error {
	return &Error{Op: op, Rank: c.rank, Peer: Undefined, Tag: Undefined, Err: err}
}

// unusable returns why nothing can start on the window, if so.
func (w *Window) unusable() error {
	if w.freed {
		return errWindowFreed
	}
	return w.comm.broken
}

// Attach lets the members reach buf until it is detached, and returns the
// region's number. Regions are numbered from 0 as they are attached, and no
// number is used twice.
func (w *Window) Attach(buf []byte) (region uint64, err error) {
	e := w.comm.e
	e.enter()
	defer e.unlock()
	if err := w.unusable(); err != nil {
		return 0, w.comm.errorOf("attach", err)
	}
	x := &exposure{window: w, number: w.next, buf: buf}
	w.regions[x.number] = x
	w.next++
	// Registering may be slow. It is better done now than when a peer waits.
	for _, path := range w.rails {
		x.register(path)
	}
	return x.number, nil
}

// Detach takes a region back. Accesses that have begun finish first, and later
// ones fail with ErrDetached. When it returns nothing touches the memory any
// more, so it outlasts ctx until each rank that has used the region has answered
// or failed.
func (w *Window) Detach(ctx context.Context, region uint64) error {
	e := w.comm.e
	e.enter()
	var err error
	switch x := w.regions[region]; {
	case x != nil:
		_, err = e.finish(ctx, e.startDetach(x))
	case e.closer.begun:
		err = w.comm.errorOf(opDetach.String(), e.closer.closed())
	default:
		err = w.comm.errorOf(opDetach.String(), detachedError(w.comm.rank, region))
	}
	e.unlock()
	return err
}

func detachedError(rank int, region uint64) error {
	return fmt.Errorf("%w: region %d of rank %d has been detached, or was never attached", ErrDetached, region, rank)
}

// Remove frees this rank's part of the window, and detaches every region as
// Detach does. Accesses that this rank has started still finish.
func (w *Window) Remove(ctx context.Context) (err error) {
	e := w.comm.e
	e.enter()
	w.freed = true
	e.forgetFailures(&w.started, 0)
	e.endLeases(w)
	var detaches []*op
	for _, x := range w.exposures() {
		detaches = append(detaches, e.startDetach(x))
	}
	for _, o := range detaches {
		_, failure := e.finish(ctx, o)
		err = cmp.Or(err, failure)
	}
	if e.windows[w.comm.id] == w {
		delete(e.windows, w.comm.id)
	}
	e.sendDue()
	e.unlock()
	return err
}

// exposures returns the window's regions, in an order that repeats.
func (w *Window) exposures() []*exposure {
	return slices.SortedFunc(maps.Values(w.regions), func(a, b *exposure) int { return cmp.Compare(a.number, b.number) })
}

// exposures returns the regions of every window, in an order that repeats.
func (e *Engine) exposures() (all []*exposure) {
	for _, id := range slices.Sorted(maps.Keys(e.windows)) {
		all = append(all, e.windows[id].exposures()...)
	}
	return all
}

// A remote is this rank's one-sided dealings with a peer. It is made on first use.
type remote struct {
	origin
	target
	notes ring[note] // the frames to send, other than requests
}

func (p *peer) useRemote() *remote {
	if p.remote == nil {
		p.remote = new(remote)
	}
	return p.remote
}

// busy reports whether anything waits for the peer. r may be nil.
func (r *remote) busy() bool {
	return r != nil && (r.accesses > 0 || r.recalls > 0 || r.notes.len > 0 || r.chores.len > 0)
}

// queued reports whether frames wait for room. r may be nil.
func (r *remote) queued() bool { return r != nil && (r.notes.len > 0 || r.requests.head != nil) }

// tendRemote does what was put off because it calls a module's remote memory.
// The peer may have gone.
func (e *Engine) tendRemote(p *peer) {
	e.doChores(p)
	// An access that fails at once comes round again, but with one rail fewer.
	for r := p.remote; r.ready.head != nil; {
		o := r.ready.head
		o.dequeue()
		e.launchAccess(o)
	}
}

// sendRemote sends the frames that are due, for as long as there is room.
func (e *Engine) sendRemote(p *peer) {
	if e.sendNotes(p) {
		e.sendRequests(p)
	}
}

// partRemote forgets a peer that has gone, and whose accesses have been abandoned.
func (e *Engine) partRemote(p *peer) {
	p.remote = new(remote)
	for _, x := range e.exposures() {
		if slices.Contains(x.holders, p) {
			e.addChore(p, chore{verbReturn, x.id()})
		}
	}
}

// closeWindows recalls every lease, so that Close lingers until no peer can be
// touching this rank's memory.
func (e *Engine) closeWindows() {
	for _, x := range e.exposures() {
		e.recall(x)
	}
}

// dropWindows ends the detaches that still wait when the rails have been closed.
func (e *Engine) dropWindows() {
	for _, x := range e.exposures() {
		x.keys = nil
		e.unexpose(x, e.closer.closed())
	}
}

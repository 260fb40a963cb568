package mpi

import (
	"context"
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/kernel"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/pml"
)

// A call is a collective with its arguments. Each collective has one function that checks those and
// fills a call in, which is then made in one of three forms: do, start or persistent.
type call struct {
	collective.Call
	c *Comm
	// err refuses the call. fatal says that the other ranks cannot know of it, and have gone ahead.
	err   error
	fatal bool
	// These are nil unless its buffers need copies: see coll_staging.go.
	views *views
	half  *kernel.Half
	// width is how many elements an operation of the program's takes for one: see records.go.
	width int
}

func (x *call) do(ctx context.Context) error {
	if !x.ready() {
		return x.err
	}
	return x.c.group().Do(ctx, &x.Call)
}

func (x *call) start() Request {
	if !x.ready() {
		return failedRequest(x.err)
	}
	return Request{x.c.group().Start(&x.Call)}
}

func (x *call) persistent() *Persistent {
	if x.err != nil {
		x.ready()
		return refusedPersistent(x.err)
	}
	kept := *x
	kept.Ins, kept.Outs, kept.Counts = x.Ins.Clone(), x.Outs.Clone(), slices.Clone(x.Counts)
	return x.c.persistentOther(kept.buffers(), func() pml.Request {
		again := kept
		return again.start().p
	})
}

// persistentOther returns a persistent request that a function starts.
func (c *Comm) persistentOther(buffers [][]byte, start func() pml.Request) *Persistent {
	p := &Persistent{p: private.CallInit(c.p, Undefined, Undefined, start), comm: c, peer: Undefined, tag: Undefined}
	p.what.Store(&inside.Persistent{Operation: inside.Other, Comm: c.p, Buffers: buffers})
	c.rt.persistents.add(p)
	return p
}

// ready reports whether the call can be made, and makes the copies that it needs.
func (x *call) ready() bool {
	if x.err == nil && (x.views != nil || x.half != nil) {
		x.stage()
	}
	if x.fatal {
		x.c.p.Revoke()
	}
	return x.err == nil
}

// typeOf is layout.Of, but short enough to be inlined.
func typeOf[T any]() *layout.Type {
	if t := layout.Known[T](); t != nil {
		return t
	}
	return layout.Of[T]()
}

// The methods below report whether the call is still sound. If not, they have set its error.

// begin starts to describe a collective on elements of type t.
func (x *call) begin(name string, c *Comm, k algorithm.Kind, t *layout.Type) bool {
	x.Name, x.Kind, x.c = name, k, c
	x.Signature, x.Size = t.Wire, max(int(t.Size), 1)
	if !c.accepts(t) {
		x.err = c.refusal(name, t, Undefined, Undefined)
	}
	return x.err == nil
}

func (x *call) refuse(format string, args ...any) bool {
	x.err = x.c.invalid(x.Name, format, args...)
	return false
}

func (x *call) setRoot(root int) bool {
	if x.c.isInter() {
		return x.setInterRoot(root)
	}
	x.Root, x.err = root, x.c.checkRank(x.Name, "root", root)
	return x.err == nil
}

func (x *call) atRoot() bool { return x.Root == x.c.both.Rank() }

func (x *call) hasLength(buffer string, length, want int) bool {
	if length != want {
		x.err = x.c.checkLength(x.Name, buffer, length, want)
	}
	return length == want
}

// shares checks that a buffer can be cut into so many equal blocks.
func (x *call) shares(buffer string, length, blocks int) bool {
	return length == 0 || blocks > 0 && length%blocks == 0 ||
		x.refuse("%s has %d elements, which %d ranks cannot share equally", buffer, length, blocks)
}

// hasBlocks checks a buffer that has an equal block for each peer. Those are as long as this rank's
// own, unless they are another group's.
func (x *call) hasBlocks(buffer string, length, own int) bool {
	switch {
	case !x.c.isInter():
		return x.hasLength(buffer, length, x.c.size*own)
	case x.Kind == algorithm.Split:
		return true
	}
	return x.shares(buffer, length, x.c.peers())
}

func (x *call) hasEach(list string, blocks, want int) bool {
	return blocks == want || x.refuse("%s has %d blocks for %d ranks", list, blocks, want)
}

// hasList checks a list that has a block for each peer. If this rank is among them, its block has
// own elements.
func (x *call) hasList(list string, blocks, own int, length func(i int) int) bool {
	return x.hasEach(list, blocks, x.c.peers()) && (x.c.isInter() || length(x.c.Rank()) == own ||
		x.refuse("this rank's own block of %s has %d elements, and must have %d", list, length(x.c.Rank()), own))
}

// mayShare checks two buffers that are to be the same or apart. Between two groups, or among
// neighbours, they must be apart.
func (x *call) mayShare(send, recv []byte) bool {
	switch {
	case !layout.Overlap(send, recv):
		return true
	case x.c.isInter() || x.Kind == algorithm.Neighbors:
		return x.refuse("send and recv overlap, and this call cannot work in place")
	}
	return &send[0] == &recv[0] || x.refuse("send and recv overlap without starting at the same element")
}

// checkPairs is mayShare for each block of Ins and the same one of Outs.
func (x *call) checkPairs() {
	for i := range min(x.Ins.Len(), x.Outs.Len()) {
		if !x.mayShare(x.Ins.At(i), x.Outs.At(i)) {
			return
		}
	}
}

// group returns c's collectives. c must exist.
func (c *Comm) group() *collective.Group {
	if g := c.collectives.Load(); g != nil {
		return g
	}
	return c.newGroup()
}

func (c *Comm) newGroup() *collective.Group {
	c.collectives.CompareAndSwap(nil, collective.NewGroup(c.rt.engine, c.both, c.rt.collectives, collective.Topology{Graph: c.graph(), Divide: c.topology.Divide}))
	return c.collectives.Load()
}

// remove removes c from its engine, once the collectives that have been started
// on it have finished.
func (c *Comm) remove() {
	if c.isInter() {
		c.p.Remove()
	}
	if g := c.collectives.Load(); g != nil {
		g.Remove()
	} else {
		c.both.Remove()
	}
}

func (c *Comm) checkRank(name, role string, rank int) error {
	if rank < 0 || rank >= c.Size() {
		return c.invalid(name, "%s %d is not from 0 to %d", role, rank, c.Size()-1)
	}
	return nil
}

// checkLength refuses a buffer that has other than want elements.
func (c *Comm) checkLength(name, buffer string, length, want int) error {
	if length != want {
		return c.invalid(name, "%s has %d elements, and must have %d", buffer, length, want)
	}
	return nil
}

// abandon revokes c and returns err. It is for an error that the other ranks
// cannot know of, so that they have gone ahead with the collective.
func (c *Comm) abandon(err error) error {
	c.p.Revoke()
	return err
}

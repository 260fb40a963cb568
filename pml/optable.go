package pml

import (
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

const (
	// opsPerBlock is how many ops are allocated, and let go, together.
	opsPerBlock = 32
	// keptOps is how many ops, and how many of each of their parts, are never let go.
	keptOps = 4096
	// slackTicks is the number of health ticks for which a table must have been mostly
	// free before it shrinks, so that a program's regular bursts allocate nothing.
	slackTicks = 20
)

// An opTable gives each op an index, by which the modules and the peers name it.
// No op has the index 0.
//
// Invariant: all holds the ops of the blocks that are not nil, and free those of
// them that are spare.
type opTable struct {
	all         []*op
	free        []*op
	completions uint64

	blocks []*[opsPerBlock]op
	vacant []int // the blocks that are nil
	// generation is the first of a new op. It is above that of any op that has been let
	// go, so a token that outlived one cannot name the next to have its index.
	generation uint64
	slack      int // the ticks for which most ops have been free
	// stranded is how many ops were free, after the last shrinking, in blocks that were not.
	stranded int
}

func (e *Engine) newOp(k opKind, c *Comm, rank, tag int) *op {
	t := &e.ops
	if len(t.free) == 0 {
		t.grow(e)
	}
	o := t.free[len(t.free)-1]
	t.free = t.free[:len(t.free)-1]
	o.kind = k
	o.comm = c
	o.rank = rank
	o.tag = tag
	return o
}

func (t *opTable) grow(e *Engine) {
	number, block := len(t.blocks), new([opsPerBlock]op)
	if last := len(t.vacant) - 1; last >= 0 {
		number = t.vacant[last]
		t.vacant = t.vacant[:last]
		t.blocks[number] = block
	} else {
		t.blocks = append(t.blocks, block)
	}
	for i := range block {
		o := &block[i]
		*o = op{e: e, index: uint32(number*opsPerBlock + i + 1), generation: t.generation, plain: true}
		o.place.Owner = o
		t.all = append(t.all, o)
		t.free = append(t.free, &block[opsPerBlock-1-i])
	}
}

func (t *opTable) byIndex(index uint32) *op {
	if i := uint(index - 1); i/opsPerBlock < uint(len(t.blocks)) && t.blocks[i/opsPerBlock] != nil {
		return &t.blocks[i/opsPerBlock][i%opsPerBlock]
	}
	return nil
}

func (t *opTable) byToken(token btl.Token) *op {
	if o := t.byIndex(uint32(token)); o != nil && o.token() == token {
		return o
	}
	return nil
}

// oversized reports whether shrinking might give back most of the table.
func (t *opTable) oversized() bool {
	return len(t.all) > keptOps && (len(t.free) == len(t.all) || len(t.free)-t.stranded > max(keptOps, (len(t.all)-t.stranded)/4*3))
}

// shrink lets go of the blocks whose ops are all spare, but for the first few.
func (t *opTable) shrink(keep int) {
	spare := make([]uint8, len(t.blocks))
	for _, o := range t.free {
		spare[(o.index-1)/opsPerBlock]++
	}
	for number := keep / opsPerBlock; number < len(spare); number++ {
		if spare[number] < opsPerBlock {
			continue
		}
		for i := range opsPerBlock {
			t.generation = max(t.generation, t.blocks[number][i].generation+1)
		}
		t.blocks[number] = nil
		t.vacant = append(t.vacant, number)
	}
	gone := func(o *op) bool { return t.blocks[(o.index-1)/opsPerBlock] == nil }
	t.all, t.free = slices.Clone(slices.DeleteFunc(t.all, gone)), slices.Clone(slices.DeleteFunc(t.free, gone))
	t.stranded = max(0, len(t.free)-keep)
}

// tickOps gives back the memory of a burst of operations that is over. It reports
// whether that is yet to be done.
func (e *Engine) tickOps() (again bool) {
	t := &e.ops
	if !t.oversized() {
		t.slack = 0
		return false
	}
	t.slack++
	if t.slack < slackTicks {
		return true
	}
	t.slack = 0
	e.dropSpares(keptOps)
	return false
}

// dropSpares lets go of what is kept for operations to come, beyond some of each kind.
func (e *Engine) dropSpares(keep int) {
	e.ops.shrink(keep)
	e.pushes.trim(keep)
	e.pulls.trim(keep)
	e.regions.trim(keep)
	e.accesses.trim(keep)
	e.waiters.sleepers.trim(keep)
	e.waiters.blockages.trim(0) // one may list every op of the burst
	if e.replay != nil {
		e.replay.notes.trim(keep)
	}
	for _, p := range e.peers.used {
		if p.control.len == 0 {
			p.control = controlQueue{}
		}
	}
}

package collective

import (
	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/kernel"
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A Call is one rank's arguments to a collective, which have been checked.
type Call struct {
	// Name is the function that the program has called.
	Name string
	Kind algorithm.Kind
	// Whole says, for an exchange with neighbours, that each of them gets all of In.
	Whole bool
	Root  int
	Element

	// In is what the rank gives, and Out what it gets. A broadcast has only Out.
	In, Out []byte
	Uneven
	// Staging, unless it is nil, hears when In and Out are no longer needed.
	Staging Staging
}

// An Element describes the elements of a call, and how a reduction combines them.
type Element struct {
	Signature uint32
	Op        reduction.Op
	Size      int // at least 1
	// Kernel is nil for an operation of the program's, which is Combiner.
	Kernel   kernel.Func
	Combiner Combiner
}

// A Combiner sets each element of acc to acc∘in, where acc comes from lower ranks
// than in. The two have the same length, in whole elements.
type Combiner interface{ Combine(acc, in []byte) }

// Uneven has the blocks of a call whose lengths vary, and is otherwise zero.
type Uneven struct {
	// Ins and Outs, unless they are empty, take the places of In and Out. A block of Outs may start
	// where that of Ins does, and overlaps no other.
	Ins, Outs layout.Blocks
	// Signatures, unless it is nil, has that of each block of Ins and then of Outs.
	Signatures []uint32
	// Counts cuts In into blocks of so many elements.
	Counts []int
}

func (u *Uneven) uneven() bool { return u.Ins.Len()+u.Outs.Len()+len(u.Counts) > 0 }

// Staging is the copies that stand for a call's real buffers.
type Staging interface {
	// Finish is called once, with the engine locked. If the call has succeeded it delivers the result.
	Finish(succeeded bool)
}

type span = schedule.Span

// load fills in a run's shape and its table of spaces.
func (r *run) load(c *Call) {
	s := &r.call.Shape
	s.Kind, s.Root, s.Unit = c.Kind, c.Root, c.Size
	s.In, s.Out = span{Space: schedule.In, Length: len(c.In)}, span{Space: schedule.Out, Length: len(c.Out)}
	s.Commutes, s.Overlaps = false, layout.Overlap(c.In, c.Out)
	if s.Overlaps && len(c.In) == len(c.Out) && &c.In[0] == &c.Out[0] {
		s.In, s.Overlaps = s.Out, false
	}
	r.spaces = r.spaces[:schedule.FirstBlock]
	r.spaces[schedule.In], r.spaces[schedule.Out] = c.In, c.Out
	r.call.Ins, r.call.Outs, r.signatures = r.call.Ins[:0], r.call.Outs[:0], r.signatures[:0]
	if c.uneven() {
		r.loadUneven(c)
	}
	if c.Kind == algorithm.Neighbors {
		r.loadNeighbors(c.Whole)
	}
}

func (r *run) loadUneven(c *Call) {
	block := func(memory []byte, index int) span {
		r.spaces = append(r.spaces, memory)
		if c.Signatures != nil {
			r.signatures = append(r.signatures, c.Signatures[index])
		}
		return span{Space: schedule.Space(len(r.spaces) - 1), Length: len(memory)}
	}
	for i := range c.Ins.Len() {
		r.call.Ins = append(r.call.Ins, block(c.Ins.At(i), i))
	}
	for i := range c.Outs.Len() {
		out := block(c.Outs.At(i), c.Ins.Len()+i)
		if i < c.Ins.Len() && layout.Overlap(c.Ins.At(i), c.Outs.At(i)) {
			r.call.Ins[i].Space = out.Space
			if in := c.Ins.At(i); len(in) > out.Length {
				r.spaces[out.Space] = in
			}
		}
		r.call.Outs = append(r.call.Outs, out)
	}
	offset := 0
	for _, count := range c.Counts {
		r.call.Ins = append(r.call.Ins, r.call.In.Part(offset, count*c.Size))
		offset += count * c.Size
	}
	// Only a search would tell whether In or Out lies in one of the blocks.
	r.call.Overlaps = r.call.Overlaps || c.Counts == nil
}

// loadNeighbors cuts In and Out into blocks, where the call has none.
func (r *run) loadNeighbors(whole bool) {
	c, graph := &r.call, r.g.placement.Graph
	for i := len(c.Ins); i < len(graph.Dests); i++ {
		if each := c.In.Length / len(graph.Dests); whole {
			c.Ins = append(c.Ins, c.In)
		} else {
			c.Ins = append(c.Ins, c.In.Part(i*each, each))
		}
	}
	for i := len(c.Outs); i < len(graph.Sources); i++ {
		each := c.Out.Length / len(graph.Sources)
		c.Outs = append(c.Outs, c.Out.Part(i*each, each))
	}
}

// signatureOf returns that of the elements in a span.
func (r *run) signatureOf(s span) uint32 {
	if i := int(s.Space - schedule.FirstBlock); uint(i) < uint(len(r.signatures)) {
		return r.signatures[i]
	}
	return r.element.Signature
}

// headerOf returns what the ranks compare about a call that has been loaded, without its number.
// salt stands for the settings that choose its algorithm.
func (g *Group) headerOf(c *algorithm.Call, whole bool, salt int) header {
	root, length := c.Root, 0
	switch {
	case g.placement.Divide > 0:
		// Only the root's group knows which rank it is, and the groups' lengths differ.
		root = 0
	case c.Kind == algorithm.Neighbors && whole:
		root = 1
	case c.Kind == algorithm.Bcast, c.Kind == algorithm.Scatter:
		length = c.Out.Length
	case c.Kind == algorithm.Allgatherv:
		length = digestOf(c.Outs)
	case c.Kind == algorithm.ReduceScatter && len(c.Ins) > 0:
		length = digestOf(c.Ins)
	case c.Kind != algorithm.Gatherv && c.Kind != algorithm.Scatterv && c.Kind != algorithm.Alltoallv && c.Kind != algorithm.Neighbors:
		length = c.In.Length
	}
	return newHeader(c.Kind, root, length+salt)
}

// digestOf sums up the lengths of some blocks. If they are equal it is their total, as far as a
// header shows that.
func digestOf(blocks []span) (digest int) {
	total := 0
	for _, b := range blocks {
		total += b.Length
		digest = (digest*31 + b.Length%lengthModulus - blocks[0].Length%lengthModulus + lengthModulus) % lengthModulus
	}
	return digest + total%lengthModulus
}

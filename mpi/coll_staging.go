package mpi

import (
	"cmp"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/kernel"
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/staging"
	"github.com/railyard-mpi/railyard/internal/strided"
)

// This file gives a collective plain buffers where the program's are not: views are packed, and
// halves that are to be summed are widened. So no algorithm needs to know of either.

// views stand for the buffers of a call. Any may be nil.
type views struct {
	in, out   *strided.View
	ins, outs []*strided.View
	// sendsOut says that out is only read, as at the root of a broadcast.
	sendsOut bool
}

// reduceHalves has a reduction of such numbers keep its sums and products in float32.
func (x *call) reduceHalves(n layout.Number) {
	x.Signature += uint32(n) // the formats have one layout
	if x.Op == reduction.Sum || x.Op == reduction.Prod {
		x.half = kernel.HalfOf(n)
	}
}

// staged is the copies of one call. It is a [collective.Staging].
type staged struct {
	pool     *staging.Pool
	copies   []*staging.Copy
	received []*staging.Copy // those among them that are to be unpacked
	err      error

	// The sums are to be narrowed into result, if there is a half.
	half   *kernel.Half
	sums   []float32
	result []uint16
}

// stage puts copies in the places of the call's buffers.
func (x *call) stage() {
	s := &staged{pool: private.Staging(x.c.rt.engine), half: x.half}
	if v := x.views; v != nil {
		x.In, x.Out = s.of(v.in, toSend), s.of(v.out, viewUse(!v.sendsOut))
		x.Ins, x.Outs = s.ofEach(v.ins, toSend), s.ofEach(v.outs, toReceive)
		x.keepAbsent(s)
	}
	if x.half != nil && s.err == nil {
		s.widen(x)
	}
	x.Staging = s
	if s.err != nil {
		s.Finish(false)
		x.err, x.fatal = x.c.errorf(x.Name, Undefined, Undefined, s.err), true
	}
}

// keepAbsent has the views stay as they are that nothing is to be received into.
func (x *call) keepAbsent(s *staged) {
	switch {
	case x.c.isInter() && (x.Root == algorithm.Bystander || x.Kind == algorithm.Scatterv && x.atRoot()):
		s.received = nil
	case x.Kind == algorithm.Neighbors && x.c.topology.Grid != nil:
		sources := x.c.graph().Sources
		next, kept := s.received, s.received[:0]
		for i, v := range x.views.outs {
			if v.Contiguous() || len(next) == 0 {
				continue
			}
			if sources[i] != ProcNull {
				kept = append(kept, next[0])
			}
			next = next[1:]
		}
		s.received = kept
	}
}

func (s *staged) keep(c *staging.Copy, err error) *staging.Copy {
	s.err = cmp.Or(s.err, err)
	if err == nil {
		s.copies = append(s.copies, c)
	}
	return c
}

func (s *staged) of(v *strided.View, u viewUse) []byte {
	switch {
	case v == nil || s.err != nil:
		return nil
	case v.Contiguous():
		return v.Memory()
	}
	c := s.keep(s.pool.Get(v))
	switch {
	case c == nil:
		return nil
	case u == toSend:
		c.Pack()
	default:
		s.received = append(s.received, c)
	}
	return c.Bytes
}

func (s *staged) ofEach(list []*strided.View, u viewUse) layout.Blocks {
	blocks := make([][]byte, len(list))
	for i, v := range list {
		blocks[i] = s.of(v, u)
	}
	return layout.BlocksOf(blocks)
}

// widen has the call work on float32, in place if it can.
func (s *staged) widen(x *call) {
	operands, result := layout.As[uint16](x.In), layout.As[uint16](x.Out)
	apart := len(result)
	if len(result) == len(operands) && !x.c.isInter() {
		apart = 0
	}
	c := s.keep(s.pool.Plain(4 * (len(operands) + apart)))
	if c == nil {
		return
	}
	wide := layout.As[float32](c.Bytes)
	s.half.WidenAll(wide[:len(operands)], operands)
	s.sums, s.result = wide[len(wide)-len(result):], result
	x.In, x.Out = layout.Bytes(wide[:len(operands)]), layout.Bytes(s.sums)
	x.Size, x.Kernel = 4, kernel.For(x.Op, layout.Float32)
}

func (s *staged) Finish(succeeded bool) {
	if succeeded && s.half != nil {
		s.half.NarrowAll(s.result, s.sums)
	}
	for _, c := range s.received {
		if succeeded {
			c.Unpack(len(c.Bytes))
		}
	}
	for _, c := range s.copies {
		c.Release()
	}
}

// buffers returns the program's memory that the call uses.
func (x *call) buffers() [][]byte {
	all := [][]byte{x.In, x.Out}
	for _, list := range []layout.Blocks{x.Ins, x.Outs} {
		for i := range list.Len() {
			all = append(all, list.At(i))
		}
	}
	if v := x.views; v != nil {
		for _, list := range [][]*strided.View{{v.in, v.out}, v.ins, v.outs} {
			for _, view := range list {
				if view != nil {
					all = append(all, view.Memory())
				}
			}
		}
	}
	return all
}

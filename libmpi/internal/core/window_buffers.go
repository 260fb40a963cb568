package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
	"github.com/railyard-mpi/railyard/libmpi/internal/rma"
	"github.com/railyard-mpi/railyard/libmpi/internal/scratch"
)

// An access is built up from the arguments of MPI_Put or one of its kin, starting with aim. Once a
// step has found an error, the later ones do nothing.
type access struct {
	rma.Access
	originBuffers
	size int // the bytes of data at the target
	err  error
}

// originBuffers is what an access sends, and where it stores what it fetches.
type originBuffers struct {
	origin, result Buffer
	fetched        int // bytes
}

func (a *access) aim(w *Win, rank, disp, count int, t *Datatype) {
	a.Target = rma.Target{Rank: rank, Displacement: disp, Count: count, Type: t.Type}
	a.err = w.checkRank(rank)
	if a.err == nil {
		a.size, a.err = t.packedSize(count)
	}
	if rank == abi.PROC_NULL {
		a.size = 0
	}
}

// send takes the origin's data. As for a message, the other end may have room for more.
func (a *access) send(addr abi.Addr, count int, t *Datatype) {
	if a.err != nil {
		return
	}
	a.origin, a.err = sendBuffer(addr, count, t)
	if len(a.origin.Bytes) > a.size && a.Rank != abi.PROC_NULL {
		a.err = fault.New(abi.ERR_TYPE, "the origin has %d bytes of data, and the target's count and datatype only %d", len(a.origin.Bytes), a.size)
	}
}

// receive returns the room for the target's data.
func (a *access) receive(addr abi.Addr, count int, t *Datatype) []byte {
	if a.err != nil {
		return nil
	}
	a.result, a.err = recvBuffer(addr, count, t)
	if a.err == nil && len(a.result.Bytes) < a.size {
		a.err = fault.New(abi.ERR_TYPE, "the target has %d bytes of data, and the buffer for them only %d", a.size, len(a.result.Bytes))
	}
	if a.err != nil {
		return nil
	}
	a.fetched = a.size
	return a.result.Bytes[:a.size]
}

// choose finds the operator of an atomic access, whose datatype at the origin is t.
func (a *access) choose(op reduce.Op, t *Datatype) {
	if a.err != nil || a.size == 0 {
		return
	}
	basic := a.Type.Basic()
	if basic == nil || t.Size() > 0 && !rma.Alike(basic, t.Basic()) {
		a.err = fault.New(abi.ERR_TYPE, "all the data of an atomic access must have one predefined type, at the origin and at the target")
		return
	}
	a.Operator, a.err = rma.OperatorFor(op, basic)
}

// gather makes the origin's data a copy of some pieces of the program's memory.
func (a *access) gather(pieces ...[]byte) {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	var space *scratch.Space
	if a.err == nil {
		space, a.err = scratch.Get(size)
	}
	if a.err != nil {
		return
	}
	a.origin = Buffer{Bytes: space.Bytes[:0], space: space}
	for _, piece := range pieces {
		a.origin.Bytes = append(a.origin.Bytes, piece...)
	}
}

// finish comes when the access is complete.
func (b *originBuffers) finish() {
	b.result.Unpack(b.fetched)
	b.result.Release()
	b.origin.Release()
}

// postpone has the window finish an access that is under way.
func (a *access) postpone(w *Win, p *rma.Progress) {
	buffers, kept := a.originBuffers, 0
	for _, b := range []*Buffer{&buffers.origin, &buffers.result} {
		if b.Copied() {
			kept += len(b.Bytes)
		}
	}
	w.rma.Defer(p, a.Rank, kept, buffers.finish)
}

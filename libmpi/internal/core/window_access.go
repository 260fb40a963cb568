package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
	"github.com/railyard-mpi/railyard/libmpi/internal/rma"
	"github.com/railyard-mpi/railyard/mpi"
)

// A call that returns no request is its twin that does, with nil for the place of the handle.

// Rput is MPI_Rput.
func (l *Library) Rput(addr abi.Addr, count int, t *Datatype, rank, disp, targetCount int, targetType *Datatype, w *Win, request *abi.Request) error {
	var a access
	a.aim(w, rank, disp, targetCount, targetType)
	a.send(addr, count, t)
	a.Action, a.Buf = mpi.ActionPut, a.origin.Bytes
	return l.carry(w, &a, request)
}

// Put is MPI_Put.
func (l *Library) Put(addr abi.Addr, count int, t *Datatype, rank, disp, targetCount int, targetType *Datatype, w *Win) error {
	return l.Rput(addr, count, t, rank, disp, targetCount, targetType, w, nil)
}

// Rget is MPI_Rget.
func (l *Library) Rget(addr abi.Addr, count int, t *Datatype, rank, disp, targetCount int, targetType *Datatype, w *Win, request *abi.Request) error {
	var a access
	a.aim(w, rank, disp, targetCount, targetType)
	a.Action, a.Buf = mpi.ActionGet, a.receive(addr, count, t)
	return l.carry(w, &a, request)
}

// Get is MPI_Get.
func (l *Library) Get(addr abi.Addr, count int, t *Datatype, rank, disp, targetCount int, targetType *Datatype, w *Win) error {
	return l.Rget(addr, count, t, rank, disp, targetCount, targetType, w, nil)
}

// Raccumulate is MPI_Raccumulate.
func (l *Library) Raccumulate(addr abi.Addr, count int, t *Datatype, rank, disp, targetCount int, targetType *Datatype,
	op *Op, w *Win, request *abi.Request,
) error {
	if op.code == reduce.NoOp {
		return fault.New(abi.ERR_OP, "MPI_NO_OP is only for the calls that fetch")
	}
	var a access
	a.aim(w, rank, disp, targetCount, targetType)
	a.send(addr, count, t)
	a.choose(op.code, t)
	a.Action, a.Buf = mpi.ActionAccumulate, a.origin.Bytes
	return l.carry(w, &a, request)
}

// Accumulate is MPI_Accumulate.
func (l *Library) Accumulate(addr abi.Addr, count int, t *Datatype, rank, disp, targetCount int, targetType *Datatype, op *Op, w *Win) error {
	return l.Raccumulate(addr, count, t, rank, disp, targetCount, targetType, op, w, nil)
}

// RgetAccumulate is MPI_Rget_accumulate. With MPI_NO_OP the origin's arguments may be anything.
func (l *Library) RgetAccumulate(addr abi.Addr, count int, h abi.Datatype, result abi.Addr, resultCount int, resultType *Datatype,
	rank, disp, targetCount int, targetType *Datatype, op *Op, w *Win, request *abi.Request,
) error {
	var a access
	a.aim(w, rank, disp, targetCount, targetType)
	old := a.receive(result, resultCount, resultType)
	if op.code == reduce.NoOp {
		a.choose(op.code, resultType)
		a.Action, a.Buf = mpi.ActionAtomicGet, old
		return l.carry(w, &a, request)
	}
	var t *Datatype
	if a.err == nil {
		t, a.err = l.lookupDatatype(h)
	}
	a.send(addr, count, t)
	a.choose(op.code, t)
	if overlap(a.origin.Bytes, old) { // MPI forbids it, and yet programs pass one variable as both.
		a.gather(a.origin.Bytes)
	}
	a.Action, a.Buf, a.Old = mpi.ActionAccumulate, a.origin.Bytes, old
	return l.carry(w, &a, request)
}

// GetAccumulate is MPI_Get_accumulate.
func (l *Library) GetAccumulate(addr abi.Addr, count int, h abi.Datatype, result abi.Addr, resultCount int, resultType *Datatype,
	rank, disp, targetCount int, targetType *Datatype, op *Op, w *Win,
) error {
	return l.RgetAccumulate(addr, count, h, result, resultCount, resultType, rank, disp, targetCount, targetType, op, w, nil)
}

// FetchAndOp is MPI_Fetch_and_op.
func (l *Library) FetchAndOp(addr, result abi.Addr, t *Datatype, rank, disp int, op *Op, w *Win) error {
	return l.GetAccumulate(addr, 1, t.Handle(), result, 1, t, rank, disp, 1, t, op, w)
}

// CompareAndSwap is MPI_Compare_and_swap.
func (l *Library) CompareAndSwap(addr, compare, result abi.Addr, t *Datatype, rank, disp int, w *Win) error {
	if b := t.Basic(); !t.predefined() || b == nil || b.Kind > datatype.Unsigned {
		return fault.New(abi.ERR_TYPE, "the datatype must be a predefined integer, logical or byte type")
	}
	expected, err := sendBuffer(compare, 1, t)
	if err != nil {
		return err
	}
	var a access
	a.aim(w, rank, disp, 1, t)
	old := a.receive(result, 1, t)
	a.send(addr, 1, t)
	a.choose(reduce.Replace, t)
	a.gather(expected.Bytes, a.origin.Bytes)
	a.Action, a.Buf, a.Old = mpi.ActionCompareAndSwap, a.origin.Bytes, old
	return l.carry(w, &a, nil)
}

// carry starts an access that has been described, or returns what is wrong with it. If request is not
// nil, it gets one for the access.
func (l *Library) carry(w *Win, a *access, request *abi.Request) error {
	p := rma.Progress{Awaited: request != nil}
	err := a.err
	if err == nil && a.Rank != abi.PROC_NULL {
		err = w.rma.Begin(l.ctx, &a.Access, &p)
	}
	if err != nil {
		a.fetched = 0
	}
	switch {
	case !p.Pending():
		a.finish()
	case a.origin.Copied() || a.result.Copied():
		a.postpone(w, &p)
	}
	if err != nil || request == nil {
		p.Forget()
		return err
	}
	return l.submitAccess(request, &w.errors, accessOperation(p.Request()))
}

// accessOperation returns the work behind the request of an access that has started.
func accessOperation(pending mpi.Request, tasks rma.Tasks) operation {
	return steps{
		onStart: func() (mpi.Request, error) { return pending, nil },
		onFinish: func(err error) error {
			if err == nil { // Otherwise a part may still be under way, and the next flush runs the tasks.
				tasks.Run()
			}
			return err
		},
	}
}

package core

import (
	"sync/atomic"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/callback"
	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/handle"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
)

// An Op is the operation of a reduction or an accumulation.
type Op struct {
	code     reduce.Op
	commutes bool

	// The rest is for a user's operation.
	program  callback.Caller
	function abi.Func
	// byValue is set by MPIX_Op_create_x, whose functions also take the state.
	byValue    bool
	destructor abi.Func
	state      abi.Addr
	// references counts its handle and the collectives that use it.
	references atomic.Int64
}

type ops struct {
	table      *handle.Table[abi.Op, Op]
	predefined map[abi.Op]*Op
}

func (o *ops) init() {
	o.table, o.predefined = handle.NewTable[abi.Op, Op](handle.Op), make(map[abi.Op]*Op)
	for h, code := range map[abi.Op]reduce.Op{
		abi.SUM: reduce.Sum, abi.PROD: reduce.Prod, abi.MIN: reduce.Min, abi.MAX: reduce.Max,
		abi.LAND: reduce.And, abi.LOR: reduce.Or, abi.LXOR: reduce.Xor,
		abi.BAND: reduce.BitAnd, abi.BOR: reduce.BitOr, abi.BXOR: reduce.BitXor,
		abi.MINLOC: reduce.MinLoc, abi.MAXLOC: reduce.MaxLoc, abi.REPLACE: reduce.Replace, abi.NO_OP: reduce.NoOp,
	} {
		o.predefined[h] = &Op{code: code, commutes: code != reduce.Replace && code != reduce.NoOp}
	}
}

func (l *Library) lookupOp(h abi.Op) (*Op, error) {
	op := l.ops.predefined[h]
	if op == nil {
		op = l.ops.table.Get(h)
	}
	switch {
	case op != nil:
		return op, nil
	case h == abi.OP_NULL:
		return nil, fault.New(abi.ERR_OP, "the operation is MPI_OP_NULL")
	}
	return nil, fault.New(abi.ERR_OP, "%#x is no operation, or has been freed", h)
}

// predefined returns op on elements of type b, which is nil for a mixture of types.
func (op *Op) predefined(b *datatype.Basic) (reduce.Operation, error) {
	if op.code == reduce.User {
		return nil, fault.New(abi.ERR_OP, "the call takes only predefined operations")
	}
	operation, defined := reduce.For(op.code, b)
	if !defined {
		return nil, fault.New(abi.ERR_OP, "%v is not defined on this datatype, only on %s", op.code, op.code.Types())
	}
	return operation, nil
}

// release ends a reference to a user's operation.
func (op *Op) release() {
	left := op.references.Add(-1)
	if left == 0 && op.destructor.Addr != 0 {
		op.program.Call(op.destructor, uintptr(op.state))
	}
}

// OpCreate is MPI_Op_create.
func (l *Library) OpCreate(function abi.Func, commute int, out *abi.Op) error {
	return l.addOp(&Op{function: function, commutes: commute != 0}, out)
}

// OpCreateX is MPIX_Op_create_x, by which MPICH's bindings for Fortran and C++ make their operations.
func (l *Library) OpCreateX(function, destructor abi.Func, commute int, state abi.Addr, out *abi.Op) error {
	return l.addOp(&Op{function: function, commutes: commute != 0, byValue: true, destructor: destructor, state: state}, out)
}

func (l *Library) addOp(op *Op, out *abi.Op) error {
	if op.function.Addr == 0 {
		return abi.Null("user_fn")
	}
	op.program = l.program
	op.references.Store(1)
	h, err := l.ops.table.Add(op)
	if err != nil {
		return err
	}
	*out = h
	return nil
}

// OpFree is MPI_Op_free. The collectives that use the operation go on.
func (l *Library) OpFree(h *abi.Op) error {
	op, err := l.lookupOp(*h)
	if err != nil {
		return err
	}
	if op.code != reduce.User {
		return fault.New(abi.ERR_OP, "%v is predefined, and cannot be freed", op.code)
	}
	removed := l.ops.table.Remove(*h)
	*h = abi.OP_NULL
	if removed != nil {
		removed.release()
	}
	return nil
}

// OpCommutative is MPI_Op_commutative.
func (l *Library) OpCommutative(op *Op, commute abi.Int) error {
	commute.SetBool(op.commutes)
	return nil
}

package core

import (
	"unsafe"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
)

// reducing returns a predefined operation as a reduction of t takes it.
func (op *Op) reducing(t *Datatype) (reduce.Operation, error) {
	switch {
	case op.code == reduce.Replace || op.code == reduce.NoOp:
		return nil, fault.New(abi.ERR_OP, "%v is only for one-sided accumulations", op.code)
	case t.Size() == 0:
		return reduce.Nothing(), nil
	}
	return op.predefined(t.Basic())
}

// A userFunction is a user's operation on one datatype, as a [reduce.Function].
type userFunction struct {
	op *Op
	t  *Datatype
	// The function gets the addresses of these two. An int is the first half of an MPI_Count, so the
	// count serves either kind of function.
	count  int64
	handle abi.Datatype
}

func (f *userFunction) Commutes() bool { return f.op.commutes }

// Apply takes a count that fits an int.
func (f *userFunction) Apply(in, inout abi.Addr, count int) {
	op := f.op
	f.count, f.handle = int64(count), f.t.Handle()
	if op.byValue {
		op.program.Call(op.function, uintptr(in), uintptr(inout), uintptr(count), uintptr(f.handle), uintptr(op.state))
		return
	}
	op.program.Call(op.function, uintptr(in), uintptr(inout), uintptr(unsafe.Pointer(&f.count)), uintptr(unsafe.Pointer(&f.handle)))
}

// A reducer gives a collective its operation. If that is a user's, it keeps it and the datatype from
// bind to release, since the program may free them meanwhile.
type reducer struct {
	operation reduce.Operation
	function  userFunction
	adapter   reduce.Adapter
}

// bind sets the operation, for at most count elements of t.
func (r *reducer) bind(op *Op, t *Datatype, count int) (err error) {
	if op.code != reduce.User {
		r.operation, err = op.reducing(t)
		return err
	}
	op.references.Add(1)
	t.hold()
	r.function = userFunction{op: op, t: t}
	r.operation, err = r.adapter.Bind(&r.function, t.Type, count)
	return err
}

func (r *reducer) release() {
	f := r.function
	r.operation = nil
	if f.op != nil {
		r.function = userFunction{}
		r.adapter.Release()
		f.t.release()
		f.op.release()
	}
}

package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
)

// The C++ binding of MPICH 4 makes an operation or an error handler as if its function were C's, and
// then names a proxy to call in its place. The proxy takes values and then that function, so the object
// becomes one of the kind that MPICH 5's binding makes, with the function as its state.

// BindingOpSetCxx is MPII_Op_set_cxx.
func (l *Library) BindingOpSetCxx(op *Op, proxy abi.Addr) error {
	if op.code != reduce.User || op.byValue || proxy == 0 {
		return fault.New(abi.ERR_OP, "the operation cannot be given this proxy")
	}
	op.function, op.state, op.byValue = abi.Func{Addr: proxy}, op.function.Addr, true
	return nil
}

// BindingErrhandlerSetCxx is MPII_Errhandler_set_cxx, for which the front has a proxy of each kind.
func (l *Library) BindingErrhandlerSetCxx(e *Errhandler, forComm, forWin abi.Addr) error {
	if !e.isProgramsOwn() || e.byValue {
		return fault.New(abi.ERR_ERRHANDLER, "the error handler cannot be given a proxy")
	}
	proxy := forComm
	if e.object == attribute.Win {
		proxy = forWin
	}
	e.function, e.state, e.byValue = abi.Func{Addr: proxy}, e.function.Addr, true
	return nil
}

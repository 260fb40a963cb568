package callback

import (
	"unsafe"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

// CopyThroughProxy calls a keyval's copy function through the proxy of one of MPICH's bindings. Its
// results are those of [Caller.CopyAttribute].
func (c Caller) CopyThroughProxy(proxy, f abi.Func, owner uintptr, key int, state abi.Addr, kind, value int) (copied int, wanted bool, code int) {
	var flag int32
	code = c.Call(proxy, uintptr(f.Addr), owner, uintptr(key), uintptr(state), uintptr(kind), uintptr(value),
		uintptr(unsafe.Pointer(&copied)), uintptr(unsafe.Pointer(&flag)))
	return copied, flag != 0, code
}

// The functions of a generalized request in Fortran take everything by reference, and leave their code
// in their last argument. A status has one layout in both languages.

// QueryInFortran calls the function that fills a status, and returns its code.
func (c Caller) QueryInFortran(f abi.Func, state abi.Addr, status *abi.Status) int {
	var code int32
	c.Call(f, uintptr(state), uintptr(unsafe.Pointer(status)), uintptr(unsafe.Pointer(&code)))
	return int(code)
}

// FreeInFortran calls the function that frees a request's state, and returns its code.
func (c Caller) FreeInFortran(f abi.Func, state abi.Addr) int {
	var code int32
	c.Call(f, uintptr(state), uintptr(unsafe.Pointer(&code)))
	return int(code)
}

// CancelInFortran calls the function that hears of MPI_Cancel, and returns its code.
func (c Caller) CancelInFortran(f abi.Func, state abi.Addr, complete bool) int {
	var logical, code int32
	if complete {
		logical = 1
	}
	c.Call(f, uintptr(state), uintptr(unsafe.Pointer(&logical)), uintptr(unsafe.Pointer(&code)))
	return int(code)
}

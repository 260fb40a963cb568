package callback

import (
	"unsafe"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

// CopyAttribute calls a keyval's copy function. It returns the new value, whether there is to be
// one, and the function's error code.
func (c Caller) CopyAttribute(f abi.Func, owner uintptr, key int, state, value abi.Addr) (copied abi.Addr, wanted bool, code int) {
	var flag int32
	code = c.Call(f, owner, uintptr(key), uintptr(state), uintptr(value), uintptr(unsafe.Pointer(&copied)), uintptr(unsafe.Pointer(&flag)))
	return copied, flag != 0, code
}

package driver

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"unsafe"
)

// A window is a mapping whose pages may vanish at any moment. Every access is
// made here, where the signal for that becomes an error.
type window struct {
	mem   []byte
	fence atomic.Uint32
}

func (w *window) Address() uint64 { return Address(&w.mem[0]) }

func (w *window) Load(offset uint64) (word uint64, err error) {
	defer w.catch(debug.SetPanicOnFault(true), &err)
	// The slice expression proves that all eight bytes are in the mapping.
	return atomic.LoadUint64((*uint64)(unsafe.Pointer(&w.mem[offset : offset+8][0]))), nil
}

func (w *window) Read(buf []byte, offset uint64) (err error) {
	defer w.catch(debug.SetPanicOnFault(true), &err)
	copy(buf, w.mem[offset:][:len(buf)])
	w.fence.Store(0) // on arm64, a later Load could otherwise overtake the copy
	return nil
}

func (w *window) Write(buf []byte, offset uint64) (err error) {
	defer w.catch(debug.SetPanicOnFault(true), &err)
	copy(w.mem[offset:][:len(buf)], buf)
	return nil
}

// catch recovers from a fault in the window, and puts the goroutine's setting
// back. Any other panic, as for a fault in the caller's own buffer, goes on.
func (w *window) catch(panicOnFault bool, err *error) {
	debug.SetPanicOnFault(panicOnFault)
	v := recover()
	if v == nil {
		return
	}
	fault, ok := v.(interface{ Addr() uintptr })
	if !ok || uint64(fault.Addr())-w.Address() >= uint64(len(w.mem)) {
		panic(v)
	}
	*err = fmt.Errorf("fault at %#x: %w", fault.Addr(), ErrFault)
}

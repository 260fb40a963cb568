package layout

import (
	"reflect"
	"unsafe"
)

// Adopt makes a settable slice, whose elements hold no pointers and have a size, refer to
// memory, with no room to spare. It reports false, and does nothing, if memory is not
// aligned for them.
//
// That is sound because all slices have the same header, whatever their elements.
func Adopt(slice reflect.Value, memory []byte) bool {
	elem := slice.Type().Elem()
	if uintptr(unsafe.Pointer(unsafe.SliceData(memory)))&uintptr(elem.Align()-1) != 0 {
		return false
	}
	n := uintptr(len(memory)) / elem.Size()
	*(*[]byte)(unsafe.Pointer(slice.UnsafeAddr())) = memory[:n:n]
	return true
}

// StringBytes returns the memory of s, which must not be written to.
func StringBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

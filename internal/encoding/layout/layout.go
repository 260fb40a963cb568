// Package layout tells how a Go type lies in memory, and views slices of types
// without pointers as bytes.
//
// Its use of unsafe is sound because memory without pointers means nothing to
// the garbage collector, so that any bytes may be written to it, and because a
// struct with one field lies in memory as that field does.
package layout

import (
	"fmt"
	"math"
	"reflect"
	"sync/atomic"
	"unsafe"
)

// A Type describes an element type.
type Type struct {
	// Err says why the type cannot travel as plain memory. If it is not nil,
	// the other fields are zero.
	Err error
	// Signature is the same for types that have numbers of the same kinds at
	// the same offsets, whatever their names. It is 0 for bytes alone.
	Signature uint32
	// Wire is the signature of its messages. For a type that is nothing but numbers of one kind, such
	// as [3]float64, it stands for that kind alone. For any other it is Signature.
	Wire uint32
	// Size is the size of a value in bytes.
	Size uint32
	// Number is what the type is, or for a struct what its first field is.
	Number Number
	// Padding is nil if the type has none.
	Padding *Padding

	key  uintptr
	next *Type
}

const cacheBits = 10

// cache is a hash table whose chains only grow at the head, so that readers
// need no lock. A lookup in a sync.Map would cost more than the rest of a send.
var cache [1 << cacheBits]atomic.Pointer[Type]

// Of describes T. After the first call for a type it takes a few loads.
func Of[T any]() *Type {
	key := keyOf((*T)(nil))
	chain := chainOf(key)
	for t := chain.Load(); t != nil; t = t.next {
		if t.key == key {
			return t
		}
	}
	return remember(chain, key, reflect.TypeFor[T]())
}

// Known returns what Of would, or nil. It is short enough to be inlined, and seldom
// returns nil for a type that Of has described before.
func Known[T any]() *Type {
	key := keyOf((*T)(nil))
	if t := chainOf(key).Load(); t != nil && t.key == key {
		return t
	}
	return nil
}

// keyOf returns the first word of an interface. That is the address of its dynamic
// type's descriptor, which for a type known to the compiler never moves.
func keyOf(boxed any) uintptr { return *(*uintptr)(unsafe.Pointer(&boxed)) }

func chainOf(key uintptr) *atomic.Pointer[Type] {
	return &cache[uint64(key)*0x9e3779b97f4a7c15>>(64-cacheBits)]
}

// remember adds a type to its chain. Racing callers each add it, which is harmless.
func remember(chain *atomic.Pointer[Type], key uintptr, rt reflect.Type) *Type {
	t := Describe(rt)
	t.key = key
	for {
		t.next = chain.Load()
		if chain.CompareAndSwap(t.next, t) {
			return t
		}
	}
}

// Describe is Of for a type known only at run time. It looks at the type each time.
func Describe(t reflect.Type) *Type {
	if path, found := findPointer(t); found {
		if path == "" {
			return &Type{Err: fmt.Errorf("%v holds a pointer", t)}
		}
		return &Type{Err: fmt.Errorf("%v holds a pointer in field %s", t, path[1:])}
	}
	if uint64(t.Size()) > math.MaxUint32 {
		return &Type{Err: fmt.Errorf("%v takes %d bytes, and an element must be under 4 GiB", t, t.Size())}
	}
	described := &Type{Signature: signature(t), Wire: wireSignature(t), Size: uint32(t.Size()), Number: numberOf(t), Padding: paddingOf(t)}
	if p := described.Padding; p != nil && !p.blank {
		paddings.LoadOrStore(described.Signature, p)
	}
	return described
}

// findPointer returns the path to the first field of t that holds a pointer.
func findPointer(t reflect.Type) (path string, found bool) {
	switch kind := t.Kind(); kind {
	case reflect.Array:
		if t.Len() == 0 {
			return "", false
		}
		return findPointer(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if path, found := findPointer(f.Type); found {
				return "." + f.Name + path, true
			}
		}
		return "", false
	default:
		return "", kind < reflect.Bool || kind > reflect.Complex128
	}
}

// Bytes returns the memory of s, whose elements must hold no pointers.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(s[0]))
}

// Unwrap views structs as their fields. W must have one field, whose type is T.
func Unwrap[T, W any](s []W) []T { return *(*[]T)(unsafe.Pointer(&s)) }

// FirstFields views pointers to structs as pointers to their first fields, whose type must be T.
// The result must only be read.
func FirstFields[T, W any](s []*W) []*T { return *(*[]*T)(unsafe.Pointer(&s)) }

// BytesAt returns the memory of *p, which must hold no pointers.
func BytesAt[T any](p *T) []byte { return Bytes(unsafe.Slice(p, 1)) }

// Count returns the whole elements that b can hold, or 0 if they have no size.
func Count[T any](b []byte) int {
	var zero T
	if size := unsafe.Sizeof(zero); size > 0 {
		return int(uintptr(len(b)) / size)
	}
	return 0
}

// Slice returns the start of b as n elements. T must hold no pointers, and b
// must be long enough and aligned for it.
func Slice[T any](b []byte, n int) []T {
	var zero T
	if n == 0 || unsafe.Sizeof(zero) == 0 {
		return make([]T, n)
	}
	b = b[:uintptr(n)*unsafe.Sizeof(zero)]
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}

// Memory returns the memory of v: a slice's elements, or else an addressable
// value itself. That memory must hold no pointers.
func Memory(v reflect.Value) []byte {
	if v.Kind() == reflect.Slice {
		return unsafe.Slice((*byte)(v.UnsafePointer()), uintptr(v.Len())*v.Type().Elem().Size())
	}
	return unsafe.Slice((*byte)(v.Addr().UnsafePointer()), v.Type().Size())
}

// Field returns field i of an addressable struct, settable even if it is not
// exported. The field keeps its own type.
func Field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	if f.CanSet() {
		return f
	}
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

// Overlap reports whether a and b share any memory.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		uintptr(unsafe.Pointer(&a[0])) <= uintptr(unsafe.Pointer(&b[len(b)-1])) &&
		uintptr(unsafe.Pointer(&b[0])) <= uintptr(unsafe.Pointer(&a[len(a)-1]))
}

// Offset returns where part starts in whole, if it is not empty and lies within it.
func Offset(whole, part []byte) (offset int, within bool) {
	if len(part) == 0 || len(part) > len(whole) {
		return 0, false
	}
	at := uintptr(unsafe.Pointer(&part[0])) - uintptr(unsafe.Pointer(&whole[0]))
	return int(at), at <= uintptr(len(whole)-len(part))
}

// Aligned reports whether b starts at a multiple of to, which is a power of two.
func Aligned(b []byte, to int) bool {
	return uintptr(unsafe.Pointer(unsafe.SliceData(b)))&uintptr(to-1) == 0
}

// At returns the start of b as a T, under the conditions of Slice.
func At[T any](b []byte) *T {
	var zero T
	return (*T)(unsafe.Pointer(unsafe.SliceData(b[:unsafe.Sizeof(zero)])))
}

// As returns the memory of s as the whole elements of T that it holds. Neither type may hold
// pointers, T must have a size, and s must be aligned for it.
func As[T, S any](s []S) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(s[0])/unsafe.Sizeof(zero))
}

// ToWord returns the bits of a value of 4 or 8 bytes, which holds no pointers, or else 0.
func ToWord[T any](v T) uint64 {
	switch unsafe.Sizeof(v) {
	case 8:
		return *(*uint64)(unsafe.Pointer(&v))
	case 4:
		return uint64(*(*uint32)(unsafe.Pointer(&v)))
	}
	return 0
}

// FromWord undoes ToWord.
func FromWord[T any](word uint64) (v T) {
	switch unsafe.Sizeof(v) {
	case 8:
		*(*uint64)(unsafe.Pointer(&v)) = word
	case 4:
		*(*uint32)(unsafe.Pointer(&v)) = uint32(word)
	}
	return v
}

package abi

import (
	"math"
	"unsafe"
)

// The conversions in this file are safe because the memory is the program's. Go's collector neither
// moves nor frees it, and MPI has the program keep it for as long as a call or its request lasts.

// An Addr is an address in the program's memory. It is no Go pointer, because MPI also passes small
// numbers as addresses, and Go's runtime stops at one of those in a pointer.
type Addr uintptr

// At returns the T at an address.
func At[T any](a Addr) *T { return *(**T)(unsafe.Pointer(&a)) }

// Slice returns the n values of T at an address.
func Slice[T any](a Addr, n int) []T {
	if n == 0 {
		return nil
	}
	return unsafe.Slice(At[T](a), n)
}

// Bytes returns the n bytes at a.
func (a Addr) Bytes(n int) []byte { return Slice[byte](a, n) }

// Add returns the address that lies offset bytes, which may be negative, after a.
func (a Addr) Add(offset int) Addr { return a + Addr(offset) }

// IsNull reports whether a is NULL or near it, where no program has memory.
func (a Addr) IsNull() bool { return int(a) < firstPage }

// AddrOf returns the address of memory that is on the heap or outside Go, to give to the program.
// The caller keeps it alive.
func AddrOf[T any](s []T) Addr { return Addr(unsafe.Pointer(unsafe.SliceData(s))) }

// PointerTo is AddrOf for one variable.
func PointerTo[T any](p *T) Addr { return Addr(unsafe.Pointer(p)) }

// StatusAt returns the status at an address, or nil for MPI_STATUS_IGNORE.
func StatusAt(a Addr) *Status {
	if a == STATUS_IGNORE {
		return nil
	}
	return At[Status](a)
}

// An Int is the program's int, MPI_Aint or MPI_Count.
type Int struct {
	addr Addr
	wide bool
}

// IntAt returns the integer at an address, which has 64 bits if it is wide, and else 32.
func IntAt(a Addr, wide bool) Int { return Int{a, wide} }

// Wide reports whether i has 64 bits.
func (i Int) Wide() bool { return i.wide }

// Get returns its value.
func (i Int) Get() int {
	if i.wide {
		return *At[int](i.addr)
	}
	return int(*At[int32](i.addr))
}

// Set stores a value, or MPI_UNDEFINED if that does not fit.
func (i Int) Set(v int) {
	switch {
	case i.wide:
		*At[int](i.addr) = v
	case v < math.MinInt32 || v > math.MaxInt32:
		*At[int32](i.addr) = UNDEFINED
	default:
		*At[int32](i.addr) = int32(v)
	}
}

// SetBool stores 1 for true and 0 for false.
func (i Int) SetBool(v bool) {
	if v {
		i.Set(1)
	} else {
		i.Set(0)
	}
}

// Ints is an array of the program's integers, whose length only the call knows.
type Ints struct {
	Addr Addr
	wide bool
	name string
}

// IntsAt returns the array at an address, which may be NULL. The name is its parameter's.
func IntsAt(a Addr, wide bool, name string) Ints { return Ints{a, wide, name} }

// Wide reports whether the elements have 64 bits.
func (s Ints) Wide() bool { return s.wide }

// Check returns an error unless the array can have n elements.
func (s Ints) Check(n int) error { return checkArray(s.Addr, n, s.name) }

// At returns an element of an array that has been checked.
func (s Ints) At(i int) Int {
	if s.wide {
		return Int{s.Addr.Add(8 * i), true}
	}
	return Int{s.Addr.Add(4 * i), false}
}

// Read returns a copy of the first n elements.
func (s Ints) Read(n int) ([]int, error) {
	if err := s.Check(n); err != nil {
		return nil, err
	}
	values := make([]int, n)
	for i := range values {
		values[i] = s.At(i).Get()
	}
	return values, nil
}

// Write stores values at the start of the array.
func (s Ints) Write(values []int) error {
	if err := s.Check(len(values)); err != nil {
		return err
	}
	for i, v := range values {
		s.At(i).Set(v)
	}
	return nil
}

// An Array is an array of the program's handles or statuses, whose length only the call knows.
type Array[T any] struct {
	Addr Addr
	name string
}

// ArrayAt returns the array at an address, which may be NULL. The name is its parameter's.
func ArrayAt[T any](a Addr, name string) Array[T] { return Array[T]{a, name} }

// Slice returns the first n elements themselves.
func (s Array[T]) Slice(n int) ([]T, error) {
	if err := checkArray(s.Addr, n, s.name); err != nil {
		return nil, err
	}
	return Slice[T](s.Addr, n), nil
}

// MaxArray is the most elements that an array among a call's arguments can have.
const MaxArray = math.MaxInt32

func checkArray(a Addr, n int, name string) error {
	switch {
	case n < 0 || n > MaxArray:
		return Errorf(ERR_COUNT, "%s cannot have %d elements", name, n)
	case n > 0 && a < firstPage:
		return Null(name)
	}
	return nil
}

// firstPage is the end of the addresses at which no program has memory.
const firstPage = 4096

// A Text is a string of the program's, or room for one.
type Text struct {
	Addr Addr
	name string
}

// TextAt returns the text at an address, which may be NULL. The name is its parameter's.
func TextAt(a Addr, name string) Text { return Text{a, name} }

// MaxText is the length of the longest string that a call takes.
const MaxText = 1 << 20

// Read returns a copy of the string.
func (t Text) Read() (string, error) {
	if t.Addr == 0 {
		return "", Null(t.name)
	}
	for n := range MaxText + 1 {
		if *At[byte](t.Addr.Add(n)) == 0 {
			return string(t.Addr.Bytes(n)), nil
		}
	}
	return "", Errorf(ERR_ARG, "%s is longer than %d bytes", t.name, MaxText)
}

// Write stores as much of s as fits in so many bytes with the final zero, and returns its length.
func (t Text) Write(s string, room int) (int, error) {
	if room <= 0 {
		return 0, nil
	}
	if t.Addr == 0 {
		return 0, Null(t.name)
	}
	out := t.Addr.Bytes(min(len(s), room-1) + 1)
	n := copy(out[:len(out)-1], s)
	out[n] = 0
	return n, nil
}

// Package reduction tells which built-in reduction a function value is, so that
// ranks can compare theirs.
//
// Addresses cannot be compared: each element type has its own code, and generic
// code that names Sum[T] gets a closure which the compiler has written, and which
// looks like any of the program's. So the function is asked. It is called with no
// elements, and a built-in one then calls [Answer], which replies only if no
// function of the program's stands between the two. The reply is remembered under
// the address of the code.
//
// A use of unsafe reads that address, which is the first word of what a
// function value points to. Package reflect would move every closure to the heap.
package reduction

import (
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
)

// An Op names a built-in reduction.
type Op uint8

// The reductions. Their numbers are part of the wire format.
const (
	// Custom is any other function, and may be equivalent to any reduction.
	Custom Op = iota
	Sum
	Prod
	Min
	Max
	BitAnd
	BitOr
	BitXor
	And
	Or
	Xor
	MinLoc
	MaxLoc

	// Ops is one more than the last.
	Ops
)

var names = [...]string{"a custom operation", "Sum", "Prod", "Min", "Max", "BitAnd", "BitOr", "BitXor", "And", "Or", "Xor", "MinLoc", "MaxLoc"}

func (op Op) String() string {
	if int(op) >= len(names) {
		return "an unknown operation"
	}
	return names[op]
}

// An entry says what the function at an address is. It never changes.
type entry struct {
	code uintptr
	op   Op
	next *entry
}

const cacheBits = 8

// cache is a hash table whose chains only grow at the head, so readers need no lock.
var cache [1 << cacheBits]atomic.Pointer[entry]

// Of names f, which is not nil. After the first call for a function it takes a few loads.
func Of[T any](f func(acc, in []T)) Op {
	code := *closureOf(f)
	chain := &cache[uint64(code)*0x9e3779b97f4a7c15>>(64-cacheBits)]
	for e := chain.Load(); e != nil; e = e.next {
		if e.code == code {
			return e.op
		}
	}
	e := &entry{code: code}
	if worthAsking(code) {
		e.op = ask(f)
	}
	for { // Racing callers each add an entry, which is harmless.
		e.next = chain.Load()
		if chain.CompareAndSwap(e.next, e) {
			return e.op
		}
	}
}

// The full names of this package and of the one that has the built-in reductions.
var (
	self     = reflect.TypeFor[Op]().PkgPath()
	builtins = strings.TrimSuffix(self, "internal/collective/reduction") + "mpi"
)

// worthAsking spares the program's own functions the question, as far as their
// names can: all but the closures in generic code.
func worthAsking(code uintptr) bool {
	name := runtime.FuncForPC(code).Name()
	_, afterGeneric, _ := strings.Cut(name, "[...]")
	return strings.HasPrefix(name, builtins+".") || strings.Contains(afterGeneric, ".func")
}

// asking counts the calls of ask that are under way.
var asking atomic.Int32

// A reply is the panic that takes an answer to ask. The signature of a reduction
// leaves no other way back, and the panic passes through none of the program's code.
type reply Op

// ask returns Custom if f returns, or panics for want of elements.
func ask[T any](f func(acc, in []T)) (op Op) {
	asking.Add(1)
	defer func() {
		asking.Add(-1)
		if r, ok := recover().(reply); ok {
			op = Op(r)
		}
	}()
	f(nil, nil)
	return Custom
}

// Answer is called by a built-in reduction that has been given no elements. It does
// nothing unless [Of] has called that reduction itself.
func Answer(op Op) {
	if asking.Load() == 0 {
		return
	}
	// Callers leaves out the wrappers that the compiler writes, and nothing else.
	const toCallerOfReduction = 3
	callers := make([]uintptr, 1)
	runtime.Callers(toCallerOfReduction, callers)
	if caller, _ := runtime.CallersFrames(callers).Next(); caller.Function == self+".ask[...]" {
		panic(reply(op))
	}
}

package reduction

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
)

// This file attaches a width to a function value, which has no room for one. The use of unsafe takes
// the address of what the value points to. That is on the heap, where nothing moves.

// A width belongs to one closure that WithWidth has made.
type width struct {
	code     uintptr
	elements int
}

// widths has a *width under the address of each such closure. An entry may outlive its closure for a
// while. Another closure at that address then has other code, or else has replaced the entry.
var widths sync.Map

// hasWidths spares the search to a program that has never called WithWidth.
var hasWidths atomic.Bool

// closureOf returns what a function value points to, whose first word is the address of its code.
func closureOf[T any](f func(acc, in []T)) *uintptr { return *(**uintptr)(unsafe.Pointer(&f)) }

// WithWidth returns a function that calls f, and for which [Width] gives so many elements.
//
//go:noinline
func WithWidth[T any](elements int, f func(acc, in []T)) func(acc, in []T) {
	marked := func(acc, in []T) { f(acc, in) }
	closure := closureOf(marked)
	address, w := uintptr(unsafe.Pointer(closure)), &width{*closure, elements}
	widths.Store(address, w)
	hasWidths.Store(true)
	runtime.AddCleanup(closure, func(w *width) { widths.CompareAndDelete(address, w) }, w)
	return marked
}

// Width returns what [WithWidth] was given for f, or 1 if f did not come from there. f is not nil.
func Width[T any](f func(acc, in []T)) int {
	if !hasWidths.Load() {
		return 1
	}
	closure := closureOf(f)
	entry, _ := widths.Load(uintptr(unsafe.Pointer(closure)))
	w, found := entry.(*width)
	if !found || w.code != *closure {
		return 1
	}
	return w.elements
}

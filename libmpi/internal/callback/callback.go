// Package callback calls out of Go, into the program and its C library.
package callback

/*
#include <stdint.h>
#include <stdio.h>

extern char **environ;

typedef int invoker(uintptr_t f, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t g, uintptr_t h, uintptr_t i);

static int call(uintptr_t invoke, uintptr_t f, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t g, uintptr_t h, uintptr_t i) {
	return ((invoker *)invoke)(f, a, b, c, d, e, g, h, i);
}

static char *variable(int i) { return environ ? environ[i] : NULL; }
*/
import "C"

import (
	"time"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

// A Caller calls the program's functions. It is the address of the front's invoke, through which
// the front knows that the program's code is running again.
type Caller abi.Addr

// Call calls a function that takes up to eight integers or pointers, and returns its int, if it has
// one. The function may call MPI. Pass a Go variable as uintptr(unsafe.Pointer(&v)), written in
// the call itself: that keeps it alive and in its place.
//
//go:uintptrescapes
func (c Caller) Call(f abi.Func, args ...uintptr) int {
	var a [8]C.uintptr_t
	for i, arg := range args {
		a[i] = C.uintptr_t(arg)
	}
	return int(C.call(C.uintptr_t(c), C.uintptr_t(f.Addr), a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]))
}

// Flush writes out what the program has left in C's streams, which an exit from Go would lose.
// Another thread may hold a stream for ever, as it waits for input, so Flush gives up after a second.
func Flush() {
	done := make(chan struct{})
	go func() {
		C.fflush(nil)
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}

// Environ returns the environment as the program has it now. Go's own is that of the process's start.
func Environ() []string {
	var env []string
	for i := C.int(0); C.variable(i) != nil; i++ {
		env = append(env, C.GoString(C.variable(i)))
	}
	return env
}

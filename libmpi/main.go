// Libmpi is the Go half of Railyard's MPI library for C. The Makefile builds it as a shared object,
// which the C half in front/ loads. README.md describes the whole.
package main

//go:generate go run ./internal/gen

// #include <stdint.h>
import "C"

import (
	_ "github.com/railyard-mpi/railyard/bootstrap/pmix" // A C program cannot opt in to these.
	_ "github.com/railyard-mpi/railyard/transports/ofi"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/callback"
	"github.com/railyard-mpi/railyard/libmpi/internal/core"
	"github.com/railyard-mpi/railyard/libmpi/internal/stack"
)

var library *core.Library

// railyardOpen is called once, before the others.
//
//export railyardOpen
func railyardOpen(invoke C.uintptr_t) { library = core.New(callback.Caller(invoke)) }

// railyardAdmit is called by each of the program's threads before its first call, with signals blocked.
//
//export railyardAdmit
func railyardAdmit() { stack.Grow() }

//export railyardServe
func railyardServe(frame C.uintptr_t) { library.Serve(abi.At[abi.Frame](abi.Addr(frame))) }

func main() {}

package mpi

import "github.com/railyard-mpi/railyard/pml"

// ActivityOf returns what a rank tells the launcher's watch.
func ActivityOf(rt *Runtime) pml.Activity { return rt.engine.Activity() }

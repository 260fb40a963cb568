package collective

import (
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/pml"
)

// private has the calls of package pml that are not for programs. It has no state.
var private = pml.Internal(plumbing.Key{})

package core

import "github.com/railyard-mpi/railyard/libmpi/internal/abi"

// A Form says which of the three forms of a call the program has made. The zero Form is the blocking one.
type Form struct {
	request    *abi.Request // where the request's handle goes
	persistent bool
}

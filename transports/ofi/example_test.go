package ofi_test

import (
	"fmt"

	"github.com/railyard-mpi/railyard/transports/ofi"
)

// Importing the package is enough to use it. Transport is for tools that look at it.
func ExampleTransport() {
	for _, s := range ofi.Transport().Settings {
		fmt.Println(s.Key)
	}
	// Output:
	// provider
	// domains
	// library
}

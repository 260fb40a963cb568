package core

import (
	"strings"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

// objectName returns a name as an object keeps it. MPI has a long one cut, and spaces at its end dropped.
func objectName(name string) string {
	return strings.TrimRight(name[:min(len(name), abi.MAX_OBJECT_NAME-1)], " ")
}

// writeName gives the program an object's name and its length.
func writeName(name string, out abi.Text, length abi.Int) error {
	n, err := out.Write(name, abi.MAX_OBJECT_NAME)
	length.Set(n)
	return err
}

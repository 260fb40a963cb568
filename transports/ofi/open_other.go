//go:build !linux

package ofi

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/btl"
)

func open(context.Context, *btl.Config) ([]btl.Module, error) {
	return nil, errors.New("libfabric is supported only on Linux")
}

//go:build !linux

package xpmem

import (
	"context"
	"fmt"
	"runtime"

	"github.com/railyard-mpi/railyard/btl"
)

func open(context.Context, *btl.Config) ([]btl.Module, error) {
	return nil, fmt.Errorf("XPMEM is a driver for Linux, not %s", runtime.GOOS)
}

//go:build !linux

package shm

import (
	"context"
	"fmt"
	"runtime"

	"github.com/railyard-mpi/railyard/btl"
)

func open(context.Context, *btl.Config) ([]btl.Module, error) {
	return nil, fmt.Errorf("it needs Linux's sealed memfds and abstract sockets, which %s lacks", runtime.GOOS)
}

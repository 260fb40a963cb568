//go:build !(amd64 || arm64) || race

package kernel

import "github.com/railyard-mpi/railyard/internal/encoding/layout"

// The race detector cannot see what assembly touches, so it gets the plain loops too.

func vectorLoops() []vectorLoop { return nil }

func withHalfVectors(_ layout.Number, h Half) Half { return h }

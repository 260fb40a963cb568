//go:build !race

package vector

import "golang.org/x/sys/cpu"

var hasKernels = cpu.X86.HasAVX

// The kernels touch len(acc) elements of each slice, which must be a positive
// multiple of group. That is safe because their callers cut both slices to
// that length first.

//go:noescape
func addGroups64(acc, in []float64)

//go:noescape
func addGroups32(acc, in []float32)

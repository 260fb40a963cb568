//go:build !race

package vector

import "golang.org/x/sys/cpu"

var hasKernels, hasIntegerKernels = cpu.X86.HasAVX, cpu.X86.HasAVX2

// The kernels touch len(acc) elements of each slice, which must be a positive
// multiple of group. That is safe because their callers cut both slices to
// that length first.

//go:noescape
func addGroups64(acc, in []float64)

//go:noescape
func addGroups32(acc, in []float32)

//go:noescape
func addIntegers64(acc, in []int64)

//go:noescape
func addIntegers32(acc, in []int32)

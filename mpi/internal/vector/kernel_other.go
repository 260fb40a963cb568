//go:build !amd64 || race

package vector

// The race detector cannot see what assembly touches, so it gets the plain
// loop too.
const hasKernels, hasIntegerKernels = false, false

func addGroups64(acc, in []float64) { add(acc, in) }
func addGroups32(acc, in []float32) { add(acc, in) }
func addIntegers64(acc, in []int64) { add(acc, in) }
func addIntegers32(acc, in []int32) { add(acc, in) }

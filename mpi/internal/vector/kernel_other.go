//go:build !amd64 || race

package vector

// The race detector cannot see what assembly touches, so it gets the plain
// loop too.
const hasKernels = false

func addGroups64(acc, in []float64) { add(acc, in) }
func addGroups32(acc, in []float32) { add(acc, in) }

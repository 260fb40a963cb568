// Package vector adds slices of numbers with the processor's
// vector instructions, where it has some that are worth using. The sums are
// those of the plain loop.
package vector

const (
	// The kernels take whole groups of this many elements.
	group = 32
	// Assembly is not preempted, so one call takes at most this many.
	maxRun = 1 << 15
)

// AddFloat64 adds each element of in to the same element of acc. in must be
// at least as long as acc.
func AddFloat64(acc, in []float64) {
	for hasKernels && len(acc) >= group {
		n := min(len(acc)&^(group-1), maxRun)
		addGroups64(acc[:n], in[:n])
		acc, in = acc[n:], in[n:]
	}
	add(acc, in)
}

// AddFloat32 is AddFloat64 for float32.
func AddFloat32(acc, in []float32) {
	for hasKernels && len(acc) >= group {
		n := min(len(acc)&^(group-1), maxRun)
		addGroups32(acc[:n], in[:n])
		acc, in = acc[n:], in[n:]
	}
	add(acc, in)
}

// AddInt64 is AddFloat64 for integers of 8 bytes, signed or not.
func AddInt64(acc, in []int64) {
	for hasIntegerKernels && len(acc) >= group {
		n := min(len(acc)&^(group-1), maxRun)
		addIntegers64(acc[:n], in[:n])
		acc, in = acc[n:], in[n:]
	}
	add(acc, in)
}

// AddInt32 is AddInt64 for integers of 4 bytes.
func AddInt32(acc, in []int32) {
	for hasIntegerKernels && len(acc) >= group {
		n := min(len(acc)&^(group-1), maxRun)
		addIntegers32(acc[:n], in[:n])
		acc, in = acc[n:], in[n:]
	}
	add(acc, in)
}

func add[T float32 | float64 | int32 | int64](acc, in []T) {
	for len(acc) >= 4 && len(in) >= 4 {
		acc[0] += in[0]
		acc[1] += in[1]
		acc[2] += in[2]
		acc[3] += in[3]
		acc, in = acc[4:], in[4:]
	}
	for i := range acc {
		acc[i] += in[i]
	}
}

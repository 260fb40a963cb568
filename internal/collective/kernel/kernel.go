// Package kernel has the loops of the built-in reductions, over plain memory. Where the processor
// has vector instructions, those do most of each. The results are those of Go's own operators, but
// for which of two NaNs is kept.
//
// The assembly is safe because it touches only whole strides of slices that have been cut to one
// length, and that hold no pointers.
package kernel

import (
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A Func sets each element of dst to a∘b. The three have the same length, in whole elements, and
// are aligned for them. dst is a or b, or overlaps neither.
type Func func(dst, a, b []byte)

// A table has a kernel for each operation on each kind of number, or nil.
type table [reduction.Ops][layout.Numbers]Func

var kernels = withHalves(withVectors(portable(), vectorLoops()))

// For returns the kernel of an operation, or nil if it has none for such numbers. For MinLoc and
// MaxLoc the elements are a number and then an int.
func For(op reduction.Op, n layout.Number) Func { return kernels[op][n] }

// A vectorLoop does n bytes, which is a positive multiple of stride.
type vectorLoop struct {
	op      reduction.Op
	numbers []layout.Number
	loop    func(dst, a, b *byte, n int)
}

const (
	stride = 64
	// Assembly is not preempted, so one call takes at most this many bytes.
	maxRun = 256 << 10
)

// withVectors has the vector loops do all but the last few elements.
func withVectors(t *table, loops []vectorLoop) *table {
	for _, v := range loops {
		for _, number := range v.numbers {
			plain := t[v.op][number]
			t[v.op][number] = func(dst, a, b []byte) {
				for len(dst) >= stride {
					n := min(len(dst)&^(stride-1), maxRun)
					v.loop(&dst[0], &a[:n][0], &b[:n][0], n)
					dst, a, b = dst[n:], a[n:], b[n:]
				}
				if len(dst) > 0 {
					plain(dst, a, b)
				}
			}
		}
	}
	return t
}

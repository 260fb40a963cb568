package kernel

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// compare checks a kernel against a function, at every length about the stride and in each way
// that dst can lie.
func compare[T any](t *testing.T, op reduction.Op, n layout.Number, draw func() T, want func(a, b T) T, same func(a, b T) bool) {
	t.Helper()
	for length := range 150 {
		a, b, dst := make([]T, length), make([]T, length), make([]T, length+1)
		for i := range a {
			a[i], b[i] = draw(), draw()
		}
		x, y, beyond := slices.Clone(a), slices.Clone(b), slices.Clone(layout.Bytes(dst[length:]))
		result := [][]T{dst[:length], a, b}[length%3]
		For(op, n)(layout.Bytes(result), layout.Bytes(a), layout.Bytes(b))
		for i, got := range result {
			if !same(got, want(x[i], y[i])) {
				t.Fatalf("%v of %T: element %d of %d: %v and %v gave %v, want %v", op, got, i, length, x[i], y[i], got, want(x[i], y[i]))
			}
		}
		if !bytes.Equal(layout.Bytes(dst[length:]), beyond) {
			t.Fatalf("%v of %T wrote past %d elements", op, dst[0], length)
		}
	}
}

// sameBits takes any two NaNs for the same, and two zeros only if their signs are.
func sameBits[T ordered](a, b T) bool {
	return a == b && math.Signbit(float64(a)) == math.Signbit(float64(b)) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
}

func compareOrdered[T ordered](t *testing.T, n layout.Number, draw func() T) {
	t.Helper()
	compare(t, reduction.Sum, n, draw, func(a, b T) T { return a + b }, sameBits)
	compare(t, reduction.Prod, n, draw, func(a, b T) T { return a * b }, sameBits)
	compare(t, reduction.Min, n, draw, func(a, b T) T { return min(a, b) }, sameBits)
	compare(t, reduction.Max, n, draw, func(a, b T) T { return max(a, b) }, sameBits)
	drawLocated := func() (l located[T]) {
		layout.BytesAt(&l)[7] = byte(random.Uint32()) // padding, for all but the longest values
		l.value, l.index = draw(), random.IntN(5)-2
		return l
	}
	for op, direction := range map[reduction.Op]int{reduction.MinLoc: -1, reduction.MaxLoc: +1} {
		compare(t, op, n, drawLocated, func(a, b located[T]) located[T] {
			if Beats(b.value, b.index, a.value, a.index, direction) {
				return b
			}
			return a
		}, func(a, b located[T]) bool { return sameBits(a.value, b.value) && a.index == b.index })
	}
}

var random = rand.New(rand.NewPCG(1, 2))

func compareIntegers[T integer](t *testing.T, n layout.Number) {
	t.Helper()
	draw := func() T { return T(int64(random.Uint64()) >> []int{0, 0, 62}[random.IntN(3)]) }
	compareOrdered(t, n, draw)
	compare(t, reduction.BitAnd, n, draw, func(a, b T) T { return a & b }, sameBits)
	compare(t, reduction.BitOr, n, draw, func(a, b T) T { return a | b }, sameBits)
	compare(t, reduction.BitXor, n, draw, func(a, b T) T { return a ^ b }, sameBits)
}

func drawFloat[T float32 | float64]() T {
	special := []float64{0, math.Copysign(0, -1), 1, -1, math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 1e-42}
	if i := random.IntN(2 * len(special)); i < len(special) {
		return T(special[i])
	}
	return T(math.Ldexp(random.NormFloat64(), random.IntN(20)))
}

func compareComplex[T float32 | float64](t *testing.T, n layout.Number) {
	t.Helper()
	draw := func() [2]T { return [2]T{drawFloat[T](), drawFloat[T]()} }
	same := func(a, b [2]T) bool { return sameBits(a[0], b[0]) && sameBits(a[1], b[1]) }
	compare(t, reduction.Sum, n, draw, func(a, b [2]T) [2]T { return [2]T{a[0] + b[0], a[1] + b[1]} }, same)
	compare(t, reduction.Prod, n, draw, func(a, b [2]T) [2]T {
		p, q, r, s := float64(a[0]), float64(a[1]), float64(b[0]), float64(b[1])
		return [2]T{T(float64(p*r) - float64(q*s)), T(float64(p*s) + float64(q*r))}
	}, same)
}

func TestKernelsGiveWhatGoDoes(t *testing.T) {
	compareIntegers[int8](t, layout.Int8)
	compareIntegers[int16](t, layout.Int16)
	compareIntegers[int32](t, layout.Int32)
	compareIntegers[int64](t, layout.Int64)
	compareIntegers[uint8](t, layout.Uint8)
	compareIntegers[uint16](t, layout.Uint16)
	compareIntegers[uint32](t, layout.Uint32)
	compareIntegers[uint64](t, layout.Uint64)
	compareOrdered(t, layout.Float32, drawFloat[float32])
	compareOrdered(t, layout.Float64, drawFloat[float64])
	compareComplex[float32](t, layout.Complex64)
	compareComplex[float64](t, layout.Complex128)
	draw, same := func() bool { return random.IntN(2) == 0 }, func(a, b bool) bool { return a == b }
	compare(t, reduction.And, layout.Bool, draw, func(a, b bool) bool { return a && b }, same)
	compare(t, reduction.Or, layout.Bool, draw, func(a, b bool) bool { return a || b }, same)
	compare(t, reduction.Xor, layout.Bool, draw, func(a, b bool) bool { return a != b }, same)
}

func TestHalvesConvertAlikeOneByOneAndTogether(t *testing.T) {
	for n, three := range map[layout.Number]uint16{layout.Float16: 0x4200, layout.BFloat16: 0x4040} {
		h, all, wide := HalfOf(n), make([]uint16, 1<<16+3), make([]float32, 1<<16+3)
		if h.Widen(three) != 3 || h.Narrow(3) != three {
			t.Errorf("format %d: %#x is not 3", n, three)
		}
		for i := range all {
			all[i] = uint16(i)
		}
		h.WidenAll(wide, all)
		for i, bits := range all {
			if !sameBits(wide[i], h.Widen(bits)) {
				t.Fatalf("format %d: %#x became %v, want %v", n, bits, wide[i], h.Widen(bits))
			}
			// Ties, and their neighbours.
			wide[i] = math.Float32frombits(math.Float32bits(wide[i]) + []uint32{0, 1 << 12, 1 << 15, 1<<15 + 1, 1<<12 - 1}[i%5])
		}
		h.NarrowAll(all, wide)
		for i, bits := range all {
			if !sameBits(h.Widen(bits), h.Widen(h.Narrow(wide[i]))) {
				t.Fatalf("format %d: %v became %#x, want %#x", n, wide[i], bits, h.Narrow(wide[i]))
			}
		}
		draw := func() uint16 { return h.Narrow(drawFloat[float32]()) }
		compare(t, reduction.Sum, n, draw, func(a, b uint16) uint16 { return h.Narrow(h.Widen(a) + h.Widen(b)) },
			func(a, b uint16) bool { return sameBits(h.Widen(a), h.Widen(b)) })
	}
}

func TestABFloat16RoundsToEven(t *testing.T) {
	for f, want := range map[float32]float32{257: 256, 259: 260, 257.5: 258, math.MaxFloat32: float32(math.Inf(1))} {
		if got := BFloat16.Widen(BFloat16.Narrow(f)); got != want {
			t.Errorf("%v became %v, want %v", f, got, want)
		}
	}
}

func TestTheKernelsOfARM64UnderEmulation(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH == "arm64" {
		t.Skip("it is for Linux on another processor")
	}
	emulator, err := exec.LookPath("qemu-aarch64")
	if err != nil {
		testenv.Unavailable(t, "qemu-aarch64, of the package qemu-user, is not installed")
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=asmdecl", "-exec", emulator, ".")
	cmd.Env = append(cmd.Environ(), "GOARCH=arm64", "CGO_ENABLED=0", "GOFLAGS=")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

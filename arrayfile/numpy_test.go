package arrayfile

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/mpi"
)

// python runs a script of testdata in a directory.
func python(t *testing.T, script, dir string) {
	t.Helper()
	testenv.Long(t)
	if err := exec.CommandContext(t.Context(), "python", "-c", "import numpy").Run(); err != nil {
		testenv.Unavailable(t, "it needs a python with NumPy in the PATH")
	}
	cmd := exec.CommandContext(t.Context(), "python", "-W", "error", get(filepath.Abs(filepath.Join("testdata", script))))
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

type oddNames struct {
	A int8    `npy:"it's \\ \"quoted\"\n"`
	B float32 `npy:"größe"`
	C uint8   `npy:"质量🙂"`
}

func TestNumPyReadsWhatIsWritten(t *testing.T) {
	testenv.Long(t)
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	job(t, 4, func(ctx context.Context, c *mpi.Comm) {
		me := c.Rank()
		b := blockOf(me, []int{5, 6, 7}, []int{1, 2, 2}, 1)
		must(Write(ctx, c, in("cube.npy"), cellsOf(b, false, asInt32), b), Write(ctx, c, in("cube.raw"), cellsOf(b, false, asInt32), b))
		must(WriteList(ctx, c, in("particles.npy"), whole([]int{6}, particleOf)[me*(me-1)/2:][:me]))
		must(WriteList(ctx, c, in("vectors.npy"), [][2]complex64{{complex(float32(me), 1), 2i}}))
		must(WriteList(ctx, c, in("names.npy"), []oddNames{{1, 2, 3}}))
		must(WriteList(ctx, c, in("halves.npy"), []mpi.Float16{mpi.NewFloat16(float32(me) / 2)}))
		must(WriteList(ctx, c, in("empty.npy"), []float64{}))
	})
	python(t, "check.py", dir)
}

func TestWhatNumPyWritesNowIsRead(t *testing.T) {
	dir := t.TempDir()
	python(t, "make.py", dir)
	readSamples(t, dir)
}

// The files in testdata/samples are from make.py, with NumPy 2.5.
func TestTheSamplesAreRead(t *testing.T) { readSamples(t, "testdata/samples") }

func readSamples(t *testing.T, dir string) {
	t.Helper()
	in := func(name string) string { return filepath.Join(dir, name) }
	job(t, 4, func(ctx context.Context, c *mpi.Comm) {
		for _, name := range []string{"v1.npy", "v2.npy", "v3.npy", "big.npy", "fortran.npy"} {
			b := blockOf(c.Rank(), get(Shape[int32](ctx, c, in(name))), []int{2, 1, 2}, 1)
			equal("the shape", []int{3, 4, 5}, b.Global)
			cells := blank(b, asInt32)
			must(read(ctx, small(64), c, in(name), cells, b))
			equal(name, cellsOf(b, true, asInt32), cells)

			row := func(i int) [5]int32 { return [5]int32(whole([]int{5}, func(j int) int32 { return int32(5*i + j) })) }
			b = blockOf(c.Rank(), []int{3, 4}, []int{2, 2}, 0)
			rows := blank(b, row)
			must(read(ctx, small(64), c, in(name), rows, b))
			equal(name, cellsOf(b, true, row), rows)
		}
		for _, name := range []string{"packed.npy", "aligned.npy", "scattered.npy"} {
			list := get(ReadList[particle](ctx, c, in(name)))
			equal(name+"'s being right", true, slices.Equal(whole([]int{8}, particleOf)[2*c.Rank():][:2], list))
		}
		equal("the odd names", []oddNames{{1, 2, 3}}, get(ReadList[oddNames](ctx, c, in("names.npy"))))
		type latin struct {
			Größe complex128
			Tag   [2]byte
			Yes   bool
		}
		equal("a header in Latin-1", []latin{{1 + 2i, [2]byte{'a', 'b'}, true}}, get(ReadList[latin](ctx, c, in("latin.npy"))))
		equal("a single value", []float64{2.5}[:max(1-c.Rank(), 0)], get(ReadList[float64](ctx, c, in("single.npy"))))

		_, err := Shape[int](ctx, c, in("objects.npy"))
		fails(err, mpi.ErrInvalid, "Python objects")
		_, err = Shape[int](ctx, c, in("zipped.npy"))
		fails(err, mpi.ErrInvalid, "zip archive")
		for _, name := range []string{"saved.npz", "SAVED.NPZ ", "saved.npy.gz"} {
			_, err = Shape[byte](ctx, c, in(name))
			fails(err, mpi.ErrInvalid, "an archive")
			fails(WriteList(ctx, c, filepath.Join(t.TempDir(), name), []byte{1}), mpi.ErrInvalid, "an archive")
		}
		_, err = Shape[struct{ Charge int }](ctx, c, in("packed.npy"))
		fails(err, mpi.ErrType, `0 fields named "Charge"`)
		_, err = Shape[struct{ At [3]float32 }](ctx, c, in("packed.npy"))
		fails(err, mpi.ErrType, `the field "At": the file has '<f8', and the program has '<f4'`)
	})
}

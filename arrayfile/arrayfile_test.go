package arrayfile

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/mpi"
)

type particle struct {
	Alive bool
	At    [3]float64 `npy:"at"`
	Kinds [2]struct {
		Spin int8
		Mass float32
	}
	_  int16
	ID uint16
}

func particleOf(index int) particle {
	p := particle{Alive: index%2 == 0, At: [3]float64{float64(index), 0.5, -1}, ID: uint16(index)}
	p.Kinds[1].Spin, p.Kinds[1].Mass = int8(index), float32(index)/4
	return p
}

// roundTrip writes an array from random blocks, and reads it into others. All ranks draw the same.
func roundTrip[T comparable](ctx context.Context, c *mpi.Comm, dir string, seed uint64, value func(int) T) {
	random := rand.New(rand.NewPCG(seed, 0))
	global := make([]int, 1+random.IntN(3))
	for d := range global {
		global[d] = random.IntN(8)
	}
	draw := func() (Block, disk) {
		grid := slices.Repeat([]int{1}, len(global))
		grid[random.IntN(len(grid))] *= 2
		grid[random.IntN(len(grid))] *= 3
		return blockOf(c.Rank(), global, grid, random.IntN(3)), small([]int{24, 100, 512}[random.IntN(3)])
	}
	path := filepath.Join(dir, []string{"a.npy", "a.raw"}[random.IntN(2)])
	what := fmt.Sprintf("with the seed %d, %T of %v", seed, value(0), global)

	b, d := draw()
	must(write(ctx, d, c, path, cellsOf(b, false, value), b))
	want := make([]T, len(whole(global, value)))
	layout.Of[T]().Padding.Copy(layout.Bytes(want), layout.Bytes(whole(global, value)))
	equal(what+": the file's ending in the array", true, bytes.HasSuffix(get(os.ReadFile(path)), layout.Bytes(want)))

	b, d = draw()
	cells := blank(b, value)
	must(read(ctx, d, c, path, cells, b))
	equal(what+": the block's being right", true, slices.Equal(cellsOf(b, true, value), cells))
}

func TestAnArrayComesBackIntoOtherBlocks(t *testing.T) {
	dir := t.TempDir()
	job(t, 6, func(ctx context.Context, c *mpi.Comm) {
		for seed := range uint64(15) {
			roundTrip(ctx, c, dir, seed, asInt32)
			roundTrip(ctx, c, dir, 100+seed, particleOf)
			roundTrip(ctx, c, dir, 200+seed, func(i int) [3]int16 { return [3]int16{int16(i), 7, int16(-i)} })
		}
	})
	equal("what is left", []string{"a.npy", "a.raw"}, namesIn(dir))
}

func TestListsAreLaidEndToEndWithoutTheirPadding(t *testing.T) {
	dir := t.TempDir()
	all := whole([]int{11}, particleOf)
	for _, name := range []string{"list.NPY", "list.bin", strings.Repeat("é", 125) + ".npy"} {
		path := filepath.Join(dir, name)
		job(t, 3, func(ctx context.Context, c *mpi.Comm) {
			ends := []int{0, 9, 9, 11}
			list := slices.Clone(all[ends[c.Rank()]:ends[c.Rank()+1]])
			for i := range list {
				for _, gap := range []int{1, 7, 33, 48, 55} {
					layout.BytesAt(&list[i])[gap] = 0xee
				}
			}
			must(WriteList(ctx, c, path, list))
			equal("stray bytes in the file", false, bytes.Contains(get(os.ReadFile(path)), []byte{0xee}))
			equal("the shape", []int{11}, get(Shape[particle](ctx, c, path)))
			equal("the list's being right", true, slices.Equal(all[4*c.Rank():min(4*c.Rank()+4, 11)], get(ReadList[particle](ctx, c, path))))
			must(WriteList(ctx, c, path, list[:0]))
			equal("the length of an empty list", 0, len(get(ReadList[particle](ctx, c, path))))
		})
	}
}

// A watched file calls a function before each write, read and sync, which may fail it.
type watched struct {
	file
	before func(op string, offset, length int) error
}

func watching(chunk int, before func(op string, offset, length int) error) disk {
	return disk{chunk, func(path string, flag int) (file, error) {
		if err := before("open", 0, 0); err != nil {
			return nil, err
		}
		f, err := host.open(path, flag)
		if err != nil {
			return nil, err
		}
		return watched{f, before}, nil
	}}
}

func (w watched) WriteAt(p []byte, offset int64) (int, error) {
	if err := w.before("write", int(offset), len(p)); err != nil {
		return 0, err
	}
	return w.file.WriteAt(p, offset)
}

func (w watched) ReadAt(p []byte, offset int64) (int, error) {
	if err := w.before("read", int(offset), len(p)); err != nil {
		return 0, err
	}
	return w.file.ReadAt(p, offset)
}

func (w watched) Sync() error {
	if err := w.before("sync", 0, 0); err != nil {
		return err
	}
	return w.file.Sync()
}

func TestColumnsGoInAFewLargeAlignedWritesAndReads(t *testing.T) {
	const mib = 1 << 20
	path := filepath.Join(t.TempDir(), "columns.npy")
	var mu sync.Mutex
	var log []string
	job(t, 4, func(ctx context.Context, c *mpi.Comm) {
		d := watching(host.chunk, func(op string, offset, length int) error {
			mu.Lock()
			defer mu.Unlock()
			if op == "sync" || length > 128 {
				log = append(log, fmt.Sprintf("%s by %d: %v MiB at %v", op, c.Rank(), float64(length/128*128)/mib, float64(offset)/mib))
			}
			return nil
		})
		// The header of 128 bytes takes the place of the last row.
		b := blockOf(c.Rank(), []int{17*mib/128 - 1, 32}, []int{1, 4}, 0)
		cells := make([]int32, b.Size[0]*b.Size[1])
		for i := range cells {
			cells[i] = int32(i/8*32 + c.Rank()*8 + i%8)
		}
		back := make([]int32, len(cells))
		must(write(ctx, d, c, path, cells, b), read(ctx, d, c, path, back, b))
		equal("the block's being right", true, slices.Equal(cells, back))
	})
	slices.Sort(log)
	equal("the operations", []string{
		"read by 0: 8 MiB at 0", "read by 0: 8 MiB at 8", "read by 2: 1 MiB at 16",
		"sync by 0: 0 MiB at 0", "sync by 2: 0 MiB at 0",
		"write by 0: 8 MiB at 0", "write by 0: 8 MiB at 8", "write by 2: 1 MiB at 16",
	}, log)
	data := get(os.ReadFile(path))[128:]
	for i := 0; i < len(data); i += 4 {
		if got := binary.LittleEndian.Uint32(data[i:]); int(got) != i/4 {
			t.Fatalf("cell %d is %d", i/4, got)
		}
	}
}

func TestAFailureOnOneRankIsEveryRanksAndLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.npy")
	job(t, 4, func(ctx context.Context, c *mpi.Comm) {
		b := blockOf(c.Rank(), []int{10, 10}, []int{2, 2}, 0)
		must(Write(ctx, c, path, cellsOf(b, false, asInt32), b))
		for _, test := range []struct {
			op    string
			rank  int
			cause error
			text  string
		}{
			{"open", 3, fs.ErrNotExist, "on rank 3: it does not see the file"},
			{"write", 2, syscall.ENOSPC, "on rank 2: no space left"},
			{"sync", 0, syscall.EIO, "on rank 0"},
			{"read", 2, syscall.EIO, "on rank 2"},
		} {
			d := watching(64, func(op string, _, _ int) error {
				if op == test.op && c.Rank() == test.rank {
					return test.cause
				}
				return nil
			})
			cells := blank(b, asInt32)
			if test.op != "read" {
				fails(write(ctx, d, c, path, cells, b), test.cause, test.text)
			}
			if test.op == "read" || test.op == "open" {
				fails(read(ctx, d, c, path, cells, b), test.cause, test.text)
			}
			must(Read(ctx, c, path, cells, b))
			equal("the old cells", cellsOf(b, false, asInt32), cells)
		}
	})
	equal("what is left", []string{"a.npy"}, namesIn(dir))
}

func TestBadCallsAreRefusedOnEveryRank(t *testing.T) {
	dir := t.TempDir()
	path, raw := filepath.Join(dir, "a.npy"), filepath.Join(dir, "a.raw")
	job(t, 2, func(ctx context.Context, c *mpi.Comm) {
		me := c.Rank()
		try := func(path string, global, grid, at int) error {
			b := blockOf(at, []int{global}, []int{grid}, 0)
			return Write(ctx, c, path, blank(b, asInt32), b)
		}
		fails(try(path, 4, 1+me, me), mpi.ErrInvalid, "overlaps that of rank 1")
		fails(try(path, 4, 4, me), mpi.ErrInvalid, "leave out 2 cells")
		fails(try(path, 4+me, 2, me), mpi.ErrInvalid, "[4] here, and [5] on rank 1")
		fails(try(path+fmt.Sprint(me), 4, 2, me), mpi.ErrInvalid, "that of rank 0 is")
		fails(try(filepath.Join(dir, "missing", "a"), 4, 2, me), fs.ErrNotExist, "cannot write in")
		for _, bad := range [][2]string{{dir, "not a regular file"}, {path + "/", "a directory"}, {"", "empty"}, {"s3://b/a.npy", "URL"}, {"~/a", "shell"}} {
			fails(try(bad[0], 4, 2, me), mpi.ErrInvalid, bad[1])
		}
		b := blockOf(me, []int{2, 3}, []int{2, 1}, 0)
		fails(Write(ctx, c, path, make([]int32, 3+me), b), mpi.ErrInvalid, "on rank 1: invalid argument: the slice has 4 elements")
		fails(Write(ctx, c, path, []int32{}, Block{}), mpi.ErrInvalid, "number of dimensions")
		fails(WriteList(ctx, c, path, []string{}), mpi.ErrInvalid, "no pointers")
		fails(WriteList(ctx, c, path, []struct{}{}), mpi.ErrInvalid, "have a size")
		fails(WriteList(ctx, nil, path, []int{}), mpi.ErrInvalid, "")
		fails(WriteList(ctx, c, path, []struct {
			A int
			B int `npy:"A"`
		}{}), mpi.ErrInvalid, `two fields are named "A"`)
		if me == 0 {
			fails(WriteList(ctx, c, path, []struct{ X, Y int }{}), mpi.ErrType, "'Y', '<i8'), ('X'")
			fails(WriteList(ctx, c, path, []int32{}), mpi.ErrInvalid, "it has called Write, and rank 0 WriteList")
		} else {
			fails(WriteList(ctx, c, path, []struct{ Y, X int }{}), mpi.ErrType, "on rank 1")
			fails(try(path, 4, 2, me), mpi.ErrInvalid, "on rank 1")
		}
		must(c.Barrier(ctx))
		equal("what is left", nil, namesIn(dir))

		cells := make([]int32, 3)
		fails(Read(ctx, c, path, cells, b), fs.ErrNotExist, "a.npy")
		must(Write(ctx, c, path, cells, b), Write(ctx, c, raw, cells, b))
		fails(Read(ctx, c, path, make([]float32, 3), b), mpi.ErrType, "the file has '<i4', and the program has '<f4'")
		other := blockOf(me, []int{3, 2}, []int{1, 2}, 0)
		fails(Read(ctx, c, path, cells, other), mpi.ErrInvalid, "the shape [2 3], and the block is of an array of [3 2]")
		fails(Read(ctx, c, raw, cells, []Block{b, other}[me]), mpi.ErrInvalid, "[2 3] on rank 0, and [3 2] on rank 1")
		fails(Read(ctx, c, raw, make([]int16, 3), b), mpi.ErrInvalid, "it has 12 elements of 2 bytes")
		_, err := ReadList[[5]byte](ctx, c, raw)
		fails(err, mpi.ErrInvalid, "no whole number")
		_, err = ReadList[int32](ctx, c, path)
		fails(err, mpi.ErrInvalid, "a list has one dimension")
		_, err = Shape[[2]int32](ctx, c, path)
		fails(err, mpi.ErrType, "does not end in the [2]")

		must(c.Barrier(ctx))
		if me == 0 {
			data := get(os.ReadFile(path))
			must(os.WriteFile(raw, data, 0o600), os.WriteFile(path, data[:len(data)-1], 0o600))
		}
		fails(Read(ctx, c, path, cells, b), mpi.ErrInvalid, "cut short")
		fails(Read(ctx, c, raw, cells, b), mpi.ErrInvalid, "give it a name that ends in .npy")
	})
}

func TestARankThatSeesAnotherFileIsFoundOut(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a")
	must(os.WriteFile(path, []byte("12"), 0o600), os.WriteFile(path+"2", []byte("123"), 0o600))
	job(t, 2, func(ctx context.Context, c *mpi.Comm) {
		d := disk{64, func(path string, flag int) (file, error) { return host.open(path+[]string{"", "2"}[c.Rank()], flag) }}
		err := read(ctx, d, c, path, make([]byte, 1), blockOf(c.Rank(), []int{2}, []int{2}, 0))
		equal(fmt.Sprint("the error ", err), true, strings.Contains(fmt.Sprint(err), "another size"))
	})
}

func TestTheProgramsMessagesAreLeftAloneAndACancelledCallHarmsNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.npy")
	job(t, 2, func(ctx context.Context, c *mpi.Comm) {
		got := make([]byte, 100)
		receive := mpi.Irecv(c, got, mpi.AnySource, mpi.AnyTag)
		must(writeList(ctx, small(64), c, path, make([]int, 40)))

		ending, cancel := context.WithCancel(ctx)
		defer cancel()
		d := watching(64, func(op string, _, _ int) error {
			if op == "write" && c.Rank() == 1 {
				cancel()
			}
			return nil
		})
		err := writeList(ending, d, c, path, make([]int, 400))
		equal(fmt.Sprint("failure, with ", err), true, err != nil)
		equal("the shape", []int{80}, get(Shape[int](ctx, c, path)))

		must(mpi.Send(ctx, c, []byte("own"), 1-c.Rank(), 0))
		equal("the message", "own", string(got[:get(receive.Wait(ctx)).Count]))
	})
	equal("what is left", []string{"a.npy"}, namesIn(dir))
}

func TestTheFileFollowsTheUmaskAndLinks(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	dir := t.TempDir()
	link, path := filepath.Join(dir, "link.npy"), filepath.Join(dir, "target")
	must(os.Symlink("target", link), os.Mkdir(filepath.Join(dir, ".target.partial"), 0o700))
	must(os.WriteFile(filepath.Join(dir, ".target.partial", "8000000000000abc"), []byte("left by a job that was killed"), 0o600))
	job(t, 1, func(ctx context.Context, c *mpi.Comm) {
		must(WriteList(ctx, c, link, []int{1}))
		equal("the mode", 0o640, get(os.Lstat(path)).Mode())
		must(os.Chmod(path, 0o600), WriteList(ctx, c, link, []int{2}))
		equal("the mode of a file that was replaced", 0o600, get(os.Lstat(path)).Mode())
	})
	equal("what is left", []string{"link.npy", "target"}, namesIn(dir))
}

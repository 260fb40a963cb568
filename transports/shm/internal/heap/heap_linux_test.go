package heap

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/transports/shm/internal/memfd"
)

func newHeap(t *testing.T) *Heap {
	h, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { h.Close() })
	return h
}

func alloc(t *testing.T, h *Heap, size int, fill byte) []byte {
	t.Helper()
	buf, err := h.Alloc(size)
	if err != nil {
		t.Fatal(err)
	}
	if len(buf) != size || uintptr(unsafe.Pointer(unsafe.SliceData(buf)))%alignment != 0 || bytes.Count(buf, []byte{0}) != size {
		t.Fatalf("Alloc(%d) returned %d bytes at %p, or they are not zero", size, len(buf), buf)
	}
	copy(buf, bytes.Repeat([]byte{fill}, size))
	return buf
}

func resident(t *testing.T, h *Heap) int {
	var stat unix.Stat_t
	if err := unix.Fstat(h.Descriptor(), &stat); err != nil {
		t.Fatal(err)
	}
	return int(stat.Blocks) * 512
}

func TestAllocationsAreZeroedApartAndGivenBack(t *testing.T) {
	h, random := newHeap(t), rand.New(rand.NewPCG(1, 2))
	var live [][]byte
	mark := func(size int) byte { return byte(size) | 1 }
	for step := 0; step < 2000 || len(live) > 0; step++ {
		if step < 2000 && (len(live) == 0 || random.IntN(5) < 3) {
			size := random.IntN(1<<19) >> random.IntN(20)
			live = append(live, alloc(t, h, size, mark(size)))
			continue
		}
		i := random.IntN(len(live))
		if buf := live[i]; bytes.Count(buf, []byte{mark(len(buf))}) != len(buf) {
			t.Fatalf("step %d: an allocation of %d bytes was overwritten", step, len(buf))
		}
		if err := h.Free(live[i]); err != nil {
			t.Fatal(err)
		}
		live = slices.Delete(live, i, i+1)
	}
	if n := resident(t, h); n != 0 {
		t.Errorf("an empty heap holds %d bytes", n)
	}
}

func TestSmallAllocationsSharePages(t *testing.T) {
	h := newHeap(t)
	for range 4096 {
		alloc(t, h, 8, 1)
	}
	if n := resident(t, h); n > 4096*os.Getpagesize()/2 {
		t.Errorf("4096 small allocations hold %d bytes", n)
	}
}

func TestWritingAfterFreeHarmsNoLaterAllocation(t *testing.T) {
	h := newHeap(t)
	stale := alloc(t, h, 1<<20+100, 1)
	if err := h.Free(stale); err != nil {
		t.Fatal(err)
	}
	stale[0], stale[1<<19], stale[1<<20+99] = 1, 1, 1
	alloc(t, h, len(stale), 2)
}

func TestCloseGivesEveryPageBackAndLeavesTheAddresses(t *testing.T) {
	h, err := New()
	if err != nil {
		t.Fatal(err)
	}
	peer, err := unix.Dup(h.Descriptor())
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(peer)
	stale := [][]byte{alloc(t, h, 100, 1), alloc(t, h, 2*firstArena, 1)}
	if err := h.Close(); err != nil {
		t.Fatal(err)
	}
	for _, buf := range stale {
		buf[0], buf[len(buf)-1] = 2, 2
	}
	var stat unix.Stat_t
	if err := unix.Fstat(peer, &stat); err != nil || stat.Blocks != 0 {
		t.Errorf("the file still has %d blocks, with error %v", stat.Blocks, err)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	h := newHeap(t)
	for _, size := range []int{-1, capacity + 1, math.MaxInt} {
		if _, err := h.Alloc(size); err == nil {
			t.Errorf("Alloc(%d) succeeded", size)
		}
	}
	buf, freed := alloc(t, h, 200, 1), alloc(t, h, 200, 1)
	if err := h.Free(freed); err != nil {
		t.Fatal(err)
	}
	for name, bad := range map[string][]byte{"nil": nil, "foreign": make([]byte, 200), "head": buf[:64], "tail": buf[64:], "freed": freed} {
		if h.Free(bad) == nil {
			t.Errorf("Free of %s memory succeeded", name)
		}
	}
}

func TestViewFollowsTheHeapAsItGrows(t *testing.T) {
	h := newHeap(t)
	fd, err := unix.Dup(h.Descriptor())
	if err != nil {
		t.Fatal(err)
	}
	file, err := memfd.Adopt(fd)
	if err != nil {
		t.Fatal(err)
	}
	view := NewView(file)
	defer view.Close()
	for i, size := range []int{100, 2 * firstArena, 300} {
		part := alloc(t, h, size, byte(i+1))[10:]
		if seen, err := view.Bytes(h.Offset(part), len(part)); err != nil || !bytes.Equal(seen, part) {
			t.Errorf("the view of %d bytes differs, with error %v", size, err)
		}
	}
	for _, offset := range []int64{h.Offset(make([]byte, 8)), file.Size() - 7, math.MaxInt64} {
		if _, err := view.Bytes(offset, 8); err == nil {
			t.Errorf("the view has bytes at %d", offset)
		}
	}
}

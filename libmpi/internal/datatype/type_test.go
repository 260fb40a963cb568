package datatype

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// foreignMemory returns memory that is not Go's, as a C program's is not, and its address.
func foreignMemory(t testing.TB, size int) ([]byte, abi.Addr) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	return memory, abi.AddrOf(memory)
}

func TestRandomTypesAgreeWithTheirTypeMaps(t *testing.T) {
	memory, addr := foreignMemory(t, 16<<20)
	for seed := range uint64(4000) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(seed, 0))}
			typ, m := g.derived(g.between(1, 3))
			if lb, ub := m.bounds(); typ.LB() != lb || typ.UB() != ub {
				t.Fatalf("the bounds are %d and %d, want %d and %d", typ.LB(), typ.UB(), lb, ub)
			}
			count := g.between(1, 3)
			if len(m.entries) < 10 && g.IntN(4) == 0 {
				count = 150
			}
			var all model
			all.place(m, count, 0)
			checkBlocks(t, typ, count, all.entries)
			checkElements(t, typ, all.entries)
			checkPacking(t, g, typ, count, all.entries, memory, addr)
		})
	}
}

func checkBlocks(t *testing.T, typ *Type, count int, entries []run) {
	var got, want []run
	var wantLo, wantHi int
	for i, e := range entries {
		if i == 0 {
			wantLo, wantHi = e.offset, e.end()
		}
		wantLo, wantHi = min(wantLo, e.offset), max(wantHi, e.end())
		if i > 0 && entries[i-1].end() == e.offset {
			want[len(want)-1].size += e.size
		} else {
			want = append(want, e)
		}
	}
	for offset, length := range typ.Blocks(count) {
		got = append(got, run{offset, length})
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the blocks are %v, want %v", got, want)
	}
	for range typ.Blocks(count) {
		break // Go panics if the iterator goes on.
	}
	if typ.Contiguous(count) != (len(want) <= 1) {
		t.Fatalf("Contiguous is %t for the blocks %v", typ.Contiguous(count), want)
	}
	if lo, hi, err := typ.Span(count); lo != wantLo || hi != wantHi || err != nil {
		t.Fatalf("the span is %d to %d (%v), want %d to %d", lo, hi, err, wantLo, wantHi)
	}
}

func checkElements(t *testing.T, typ *Type, entries []run) {
	size := 0
	for i, e := range entries {
		if n, ok := typ.Elements(size); n != i || !ok {
			t.Fatalf("%d bytes have %d elements (%t), want %d", size, n, ok, i)
		}
		if n, ok := typ.BytesOf(i); n != size || !ok {
			t.Fatalf("%d elements have %d bytes (%t), want %d", i, n, ok, size)
		}
		if _, ok := typ.Elements(size + 1); ok != (e.size == 1) {
			t.Fatalf("one byte of an element of %d counts as whole: %t", e.size, ok)
		}
		size += e.size
	}
}

func checkPacking(t *testing.T, g generator, typ *Type, count int, entries []run, memory []byte, addr abi.Addr) {
	const margin = 32
	lo, hi, _ := typ.Span(count)
	origin := margin - lo
	memory, addr = memory[:hi-lo+2*margin], addr+abi.Addr(origin)
	_, _ = rand.NewChaCha8([32]byte{}).Read(memory) // It cannot fail.
	var want []byte
	var places []int
	for _, e := range entries {
		for i := range e.size {
			want, places = append(want, memory[origin+e.offset+i]), append(places, origin+e.offset+i)
		}
	}
	if size, err := typ.PackedSize(count); size != len(want) || err != nil {
		t.Fatalf("the packed size is %d (%v), want %d", size, err, len(want))
	}
	for _, n := range []int{len(want), g.IntN(len(want) + 1)} {
		got := make([]byte, n)
		typ.Pack(got, addr, count)
		if !bytes.Equal(got, want[:n]) {
			t.Fatalf("packing %d bytes gives %v, want %v", n, got, want[:n])
		}
	}
	for _, n := range []int{len(want), g.IntN(len(want) + 1)} {
		clear(memory)
		typ.Unpack(want[:n], addr, count)
		wantMemory := make([]byte, len(memory))
		for i, place := range places[:n] {
			wantMemory[place] = want[i]
		}
		if !bytes.Equal(memory, wantMemory) {
			t.Fatalf("unpacking %d bytes gives %v, want %v", n, memory, wantMemory)
		}
	}
}

func TestPackingAllocatesNothing(t *testing.T) {
	_, addr := foreignMemory(t, 4096)
	typ := must(Vector(3, 2, 5, InExtents, NewPair(short, integer)))
	packed := make([]byte, 4*typ.Size())
	if n := testing.AllocsPerRun(10, func() { typ.Pack(packed, addr, 4) }); n != 0 {
		t.Errorf("Pack allocates %v times", n)
	}
}

func TestHugeTypesAreAFewWords(t *testing.T) {
	mixed := must(Struct([]int{1, 1}, []int{0, 8}, []*Type{char, double}))
	d := Distribution{[]int{1 << 30, 1 << 20}, []int{abi.DISTRIBUTE_CYCLIC, abi.DISTRIBUTE_CYCLIC}, []int{3, 7}, []int{2, 2}}
	var vector *Type
	allocations := testing.AllocsPerRun(1, func() {
		vector = must(Vector(1<<40, 2, -3, InExtents, mixed))
		must(Darray(4, 1, d, abi.ORDER_C, mixed))
	})
	if allocations > 40 {
		t.Errorf("the types took %v allocations", allocations)
	}
	if n, ok := vector.Elements(vector.Size() - 8); n != 4<<40-1 || !ok {
		t.Errorf("all but the last element are %d (%t)", n, ok)
	}
}

func TestBasicIsTheOnePredefinedType(t *testing.T) {
	pair := NewPair(integer, integer)
	empty := must(Contiguous(0, double))
	for name, c := range map[string]struct {
		types []*Type
		want  *Basic
	}{
		"the same":         {[]*Type{integer, must(Vector(2, 1, 2, InExtents, integer))}, integer.Basic()},
		"pairs":            {[]*Type{pair, pair}, pair.Basic()},
		"one has no data":  {[]*Type{empty, short}, short.Basic()},
		"neither has data": {[]*Type{empty, UpperMarker()}, nil},
		"different":        {[]*Type{integer, NewScalar(Signed, 4)}, nil},
	} {
		if got := must(Struct([]int{1, 2}, []int{0, 64}, c.types)).Basic(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestBadArgumentsGiveTheirClass(t *testing.T) {
	const huge = math.MaxInt
	one := func(n int) []int { return []int{n} }
	failure := func(_ *Type, err error) error { return err }
	darray := func(size, rank, n, method, length, processes int) error {
		return failure(Darray(size, rank, Distribution{one(n), one(method), one(length), one(processes)}, abi.ORDER_C, integer))
	}
	_, sizeErr := double.PackedSize(huge / 4)
	_, _, spanErr := must(Resized(0, huge/2, char)).Span(4)
	deep := *integer
	deep.depth = maxDepth
	for class, errs := range map[int][]error{
		abi.ERR_COUNT: {failure(Contiguous(-1, char)), failure(Vector(-1, 1, 1, InBytes, char)), sizeErr, spanErr},
		abi.ERR_RANK:  {darray(2, 2, 4, abi.DISTRIBUTE_BLOCK, 2, 2)},
		abi.ERR_TYPE:  {failure(Contiguous(2, &deep))},
		abi.ERR_ARG: {
			failure(Vector(1, -1, 1, InBytes, char)),
			failure(Indexed(one(-1), one(0), InBytes, char)),
			failure(IndexedBlock(-1, nil, InBytes, char)),
			failure(Struct(one(-1), one(0), []*Type{char})),
			failure(Subarray(nil, nil, nil, abi.ORDER_C, char)),
			failure(Subarray(one(4), one(2), one(3), abi.ORDER_C, char)),
			failure(Subarray(one(4), one(2), one(huge), abi.ORDER_C, char)),
			failure(Subarray(one(4), one(2), one(0), -1, char)),
			darray(2, 0, 4, abi.DISTRIBUTE_BLOCK, 2, 3),
			darray(0, 0, 4, abi.DISTRIBUTE_BLOCK, 2, 0),
			darray(2, 0, 0, abi.DISTRIBUTE_BLOCK, 2, 2),
			darray(2, 0, 4, abi.DISTRIBUTE_BLOCK, 1, 2),
			darray(2, 0, 4, abi.DISTRIBUTE_CYCLIC, 0, 2),
			darray(2, 0, 4, -1, 2, 2),
		},
		abi.ERR_VALUE_TOO_LARGE: {
			failure(Contiguous(huge/2, integer)),
			failure(Vector(huge, 1, 0, InBytes, integer)),
			failure(Vector(3, 1, huge/2+1, InBytes, char)),
			failure(Indexed(one(1), one(huge/2), InExtents, integer)),
			failure(IndexedBlock(1, []int{-huge, huge - 1}, InBytes, char)),
			failure(Struct([]int{huge, huge}, []int{0, 0}, []*Type{char, char})),
			failure(Resized(1, huge, char)),
			failure(Subarray([]int{1 << 32, 1 << 32}, []int{1, 1}, []int{0, 0}, abi.ORDER_C, char)),
		},
	} {
		for i, err := range errs {
			if err == nil || fault.Class(err) != class {
				t.Errorf("case %d of class %d: got %v", i, class, err)
			}
		}
	}
}

package layout

import (
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"
)

func TestTypesWithPointersAreRefusedByName(t *testing.T) {
	type inner struct{ Label string }
	for want, got := range map[string]*Type{
		"string holds":         Of[string](),
		"*int holds":           Of[*int](),
		"[]uint8 holds":        Of[[]byte](),
		"map[int]int holds":    Of[map[int]int](),
		"interface {} holds":   Of[any](),
		"func() holds":         Of[func()](),
		"chan int holds":       Of[chan int](),
		"unsafe.Pointer holds": Of[unsafe.Pointer](),
		"in field loc":         Of[time.Time](),
		"in field In.Label":    Of[[2]struct{ In [1]inner }](),
		"under 4 GiB":          Describe(reflect.ArrayOf(1<<30, reflect.TypeFor[int64]())),
	} {
		if got.Err == nil || !strings.Contains(got.Err.Error(), want) {
			t.Errorf("got %v, want an error with %q", got.Err, want)
		}
	}
}

func TestSignaturesFollowLayoutAndNotNames(t *testing.T) {
	type celsius float64
	type octet byte
	type pair struct{ A, B float64 }
	classes := [][]*Type{
		{Of[byte](), Of[octet]()},
		{Of[float64](), Of[celsius](), Of[[1]float64](), Of[struct{ x float64 }]()},
		{Of[pair](), Of[[2]float64](), Of[struct{ P [1]pair }]()},
		{Of[[6]float64](), Of[[3]pair](), Of[[2][3]float64]()},
		{Of[int64]()}, {Of[uint64]()}, {Of[[2]int32]()}, {Of[[2]float32]()}, {Of[complex64]()}, {Of[[8]byte]()},
		{Of[int8]()}, {Of[bool]()}, {Of[[1]byte]()}, {Of[complex128]()},
		{Of[struct{}](), Of[[0]string]()},
		{Of[struct {
			A int32
			B float32
		}]()},
		{Of[struct {
			B float32
			A int32
		}]()},
		{Of[struct {
			A int8
			B int32
		}]()},
		{Of[[1 << 28]int16]()}, {Of[[1 << 28]uint16]()},
	}
	seen := make(map[uint32]int)
	for i, class := range classes {
		for j, member := range class {
			if member.Err != nil || member.Signature != class[0].Signature {
				t.Errorf("class %d, member %d: %+v differs from %+v", i, j, member, class[0])
			}
		}
		if other, ok := seen[class[0].Signature]; ok {
			t.Errorf("classes %d and %d share a signature", other, i)
		}
		seen[class[0].Signature] = i
	}
	if got := Of[byte]().Signature; got != 0 {
		t.Errorf("bytes have signature %d, and so do not fit everything", got)
	}
}

func TestSignaturesNeverChange(t *testing.T) {
	got := [...]uint32{Of[float64]().Signature, Of[struct {
		A int8
		B [3]uint32
	}]().Signature}
	if want := [...]uint32{0xce9cce0b, 0x79916d7c}; got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestCollidingTypesStayApart(t *testing.T) {
	// More types than chains are not at hand, so one chain is filled directly.
	chain := &cache[0]
	var wg sync.WaitGroup
	for n := 1; n <= 64; n++ {
		wg.Go(func() { remember(chain, uintptr(n), reflect.ArrayOf(n, reflect.TypeFor[byte]())) })
	}
	wg.Wait()
	found := make(map[uintptr]bool)
	for e := chain.Load(); e != nil; e = e.next {
		if e.key == uintptr(e.Size) {
			found[e.key] = true
		}
	}
	if len(found) != 64 {
		t.Errorf("the chain kept %d of 64 types", len(found))
	}
}

func TestViewsShareMemoryAndAllocateNothing(t *testing.T) {
	type particle struct {
		Position [3]float64
		ID       int32
	}
	particles := make([]particle, 5)
	var memory []byte
	if n := testing.AllocsPerRun(100, func() { memory = Bytes(particles)[:5*Of[particle]().Size] }); n != 0 {
		t.Errorf("%v allocations", n)
	}
	Slice[particle](memory, 5)[4].ID = 7
	if particles[4].ID != 7 {
		t.Error("a write through the view did not reach the slice")
	}
	if !Overlap(memory[:9], memory[8:]) || Overlap(memory[:8], memory[8:]) || Overlap(memory, memory[3:3]) {
		t.Error("Overlap is wrong at an edge")
	}
}

package strided

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// check holds a shape, which begins at first, to the indices that it should list.
func check(t *rapid.T, s Shape, first int, want []int) {
	var got []int
	for start, run := range s.All {
		for i := range run {
			got = append(got, first+start+i)
		}
	}
	if s.Len() != len(want) || !slices.Equal(got, want) {
		t.Fatalf("the shape has %d elements, %v, want %v", s.Len(), got, want)
	}
	if len(want) > 0 && (first != slices.Min(want) || first+s.Span()-1 != slices.Max(want)) {
		t.Fatalf("%v spans %d from %d", want, s.Span(), first)
	}
	repeats := len(slices.Compact(slices.Sorted(slices.Values(want)))) < len(want)
	if s.overlaps != repeats {
		t.Fatalf("Overlaps is %v for %v", s.overlaps, want)
	}
	if s.Contiguous() != (slices.IsSorted(want) && !repeats && s.Span() == len(want)) {
		t.Fatalf("Contiguous is %v for %v", s.Contiguous(), want)
	}

	size := rapid.SampledFrom([]int{1, 2, 3, 4, 8, 12, 16, 24, 40}).Draw(t, "size")
	var places []int // of the packed form's bytes, in the span
	for _, index := range want {
		for i := range size {
			places = append(places, (index-first)*size+i)
		}
	}
	var v View
	v.Set(make([]byte, s.Span()*size), size, &s)
	checkMoves(t, &v, places)
	restored, err := FromRecord(v.Memory(), size, v.Record())
	if err != nil || !restored.Record().Equal(v.Record()) || restored.Overlaps() != repeats {
		t.Fatalf("the record %+v came back as %+v, with error %v", v.Record(), restored.Shape(), err)
	}
	checkMoves(t, &restored, places)
}

// checkMoves packs and unpacks a range of a view, and compares that with moving one byte at a time.
func checkMoves(t *rapid.T, v *View, places []int) {
	offset, room := 0, len(places)
	if rapid.Bool().Draw(t, "part") {
		offset = rapid.IntRange(0, len(places)).Draw(t, "offset")
		room = rapid.IntRange(0, len(places)-offset+2).Draw(t, "room")
	}
	places = places[offset:min(offset+room, len(places))]
	order := Order(rapid.IntRange(0, 1).Draw(t, "order"))
	noise := rand.NewChaCha8([32]byte{rapid.Byte().Draw(t, "noise")})
	const margin = 40
	memory, around := v.Memory(), make([]byte, margin+room+margin)
	packed := around[margin:][:room]
	_, _ = noise.Read(memory)
	_, _ = noise.Read(around)

	model := slices.Clone(around)
	for i, at := range places {
		model[margin+i] = memory[at]
	}
	if n := v.Pack(packed, offset, order); n != len(places) || !slices.Equal(around, model) {
		t.Fatalf("packed %d bytes as %v, want %d as %v", n, around, len(places), model)
	}

	_, _ = noise.Read(packed)
	model = slices.Clone(memory)
	for i, at := range places {
		model[at] = packed[i]
	}
	if v.Overlaps() {
		order = Forward
	}
	if n := v.Unpack(packed, offset, order); n != len(places) || !slices.Equal(memory, model) {
		t.Fatalf("unpacked %d bytes as %v, want %d as %v", n, memory, len(places), model)
	}
}

// checkOften runs a property often enough to reach every loop with every width.
func checkOften(t *testing.T, property func(*rapid.T)) {
	for range 8 {
		rapid.Check(t, property)
	}
}

func TestVectorAgreesWithAModel(t *testing.T) {
	checkOften(t, func(t *rapid.T) {
		length, count := 100-rapid.IntRange(0, 100).Draw(t, "shortage"), rapid.IntRange(0, 13).Draw(t, "count")
		run, stride := rapid.IntRange(0, 7).Draw(t, "run"), rapid.IntRange(0, 9).Draw(t, "stride")
		var want []int
		for i := range count * run {
			want = append(want, i/run*stride+i%run)
		}
		s, err := Vector(length, count, run, stride)
		if fits := len(want) == 0 || slices.Max(want) < length; fits != (err == nil) {
			t.Fatalf("error %v for %v in %d", err, want, length)
		} else if fits {
			check(t, s, 0, want)
		}
	})
}

func TestColumnsThatAliasInTheCacheAgreeWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, width := rapid.IntRange(2, 5).Draw(t, "count"), rapid.IntRange(1, 34).Draw(t, "width")
		s, err := Vector(count*aliasingStep, count, width, aliasingStep)
		if err != nil {
			t.Fatal(err)
		}
		var places []int
		for i := range count * width {
			places = append(places, i/width*aliasingStep+i%width)
		}
		var v View
		v.Set(make([]byte, s.Span()), 1, &s)
		checkMoves(t, &v, places)
	})
}

func TestBlocksAgreeWithAModel(t *testing.T) {
	checkOften(t, func(t *rapid.T) {
		const length = 30
		starts := rapid.SliceOfN(rapid.IntRange(0, length-6), 0, 7).Draw(t, "starts")
		var runs, want []int
		even := rapid.IntRange(0, 6).Draw(t, "even")
		for _, start := range starts {
			run := even
			if even%3 == 0 {
				run = rapid.IntRange(0, 6).Draw(t, "run")
			}
			runs = append(runs, run)
			for i := range run {
				want = append(want, start+i)
			}
		}
		if even == 1 {
			runs = nil
		}
		s, first, err := Blocks(length, starts, runs)
		if err != nil {
			t.Fatal(err)
		}
		check(t, s, first, want)
	})
}

func TestBoxAgreesWithAModel(t *testing.T) {
	checkOften(t, func(t *rapid.T) {
		full := rapid.SliceOfN(rapid.IntRange(1, 4), 1, 5).Draw(t, "full")
		var sub, start []int
		length, want := 1, []int{0}
		for _, n := range full {
			count := n - rapid.IntRange(0, n-1).Draw(t, "cut")
			from := rapid.IntRange(0, n-count).Draw(t, "from")
			sub, start, length = append(sub, count), append(start, from), length*n
			var next []int
			for _, outer := range want {
				for i := range count {
					next = append(next, outer*n+from+i)
				}
			}
			want = next
		}
		s, first, err := Box(length, full, sub, start)
		if err != nil {
			t.Fatal(err)
		}
		check(t, s, first, want)
	})
}

func TestBadShapesAreRefused(t *testing.T) {
	const huge = math.MaxInt
	refused := func(_ Shape, _ int, err error) bool { return err != nil }
	vector := func(length, count, run, stride int) (Shape, int, error) {
		s, err := Vector(length, count, run, stride)
		return s, 0, err
	}
	for name, ok := range map[string]bool{
		"negative count":     refused(vector(9, -1, 1, 1)),
		"negative stride":    refused(vector(9, 2, 1, -1)),
		"stride that wraps":  refused(vector(9, 5, 1, 1<<62)),
		"count that wraps":   refused(vector(9, huge, 2, 0)),
		"uneven lists":       refused(Blocks(9, []int{1}, []int{})),
		"negative offset":    refused(Blocks(9, []int{-1}, []int{1})),
		"block that wraps":   refused(Blocks(9, []int{2}, []int{huge})),
		"total that wraps":   refused(Blocks(huge, []int{0, 0}, []int{huge, 1})),
		"no dimensions":      refused(Box(9, nil, nil, nil)),
		"uneven dimensions":  refused(Box(9, []int{3, 3}, []int{1}, []int{0, 0})),
		"negative size":      refused(Box(9, []int{-3, -3}, []int{0, 0}, []int{0, 0})),
		"box out of range":   refused(Box(9, []int{3, 3}, []int{2, 2}, []int{0, 2})),
		"array out of range": refused(Box(8, []int{3, 3}, []int{1, 1}, []int{0, 0})),
		"sizes that wrap":    refused(Box(9, []int{1 << 32, 1 << 32}, []int{1, 1}, []int{0, 0})),
	} {
		if !ok {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestBadRecordsAreRefused(t *testing.T) {
	const huge = math.MaxInt
	for name, r := range map[string]Record{
		"no blocks":            {},
		"no starts":            {Count: 2, Run: 1, Stride: 9},
		"short of the end":     {Count: 2, Run: 1, Stride: 8, Starts: []int{0}},
		"past the end":         {Count: 2, Run: 1, Stride: 10, Starts: []int{0}},
		"late first strip":     {Count: 2, Run: 1, Stride: 2, Starts: []int{1, 7}},
		"strip past the end":   {Count: 2, Run: 1, Stride: 2, Starts: []int{0, huge}},
		"negative strip":       {Count: 2, Run: 1, Stride: 2, Starts: []int{0, -9, 7}},
		"strips that overlap":  {Count: 2, Run: 1, Stride: 2, Starts: []int{0, 2, 7}},
		"bytes that wrap":      {Count: huge / 20, Run: 10, Starts: []int{0}},
		"block past the end":   {Count: 1, Run: 2, Starts: []int{0, 9}},
		"late first block":     {Count: 1, Run: 1, Starts: []int{1, 9}},
		"lengths that are few": {Count: 1, Starts: []int{0, 9}, Runs: []int{1}},
	} {
		if _, err := FromRecord(make([]byte, 40), 4, &r); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	sound := &Record{Count: 2, Run: 1, Stride: 2, Starts: []int{0, 7}}
	if sound.Check(40, 4) != nil || sound.Check(41, 4) == nil || sound.Check(40, 0) == nil {
		t.Error("a sound record must fit ten elements, and nothing else")
	}
}

func BenchmarkPackAndUnpack(b *testing.B) {
	const count = 1024
	for _, width := range []int{1, 2, 4, 8, 16, 24, 256} {
		starts := make([]int, count)
		for i := range starts {
			starts[i] = 2 * i
		}
		strip, _ := Vector(2*count, count, 1, 2)
		listed, _, _ := Blocks(2*count, starts, nil)
		for i, s := range []Shape{strip, listed} {
			b.Run(fmt.Sprintf("%s/%d", []string{"strip", "list"}[i], width), func(b *testing.B) {
				var v View
				v.Set(make([]byte, 2*count*width), width, &s)
				packed := make([]byte, v.Len())
				for b.Loop() {
					v.Pack(packed, 0, Forward)
					v.Unpack(packed, 0, Forward)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(2*count*b.N), "ns/block")
			})
		}
	}
}

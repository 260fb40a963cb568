package strided

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// check holds a shape to the indices that it should list.
func check(t *rapid.T, s Shape, length int, want []int) {
	whole := make([]int, length)
	for i := range whole {
		whole[i] = i
	}
	if s.Len() != len(want) {
		t.Fatalf("Len is %d, want %d", s.Len(), len(want))
	}
	if repeats := len(slices.Compact(slices.Sorted(slices.Values(want)))) < len(want); s.Overlaps() != repeats {
		t.Fatalf("Overlaps is %v for %v", s.Overlaps(), want)
	}
	if start, ok := s.Contiguous(); ok && !slices.Equal(whole[start:start+s.Len()], want) {
		t.Fatalf("%v is not contiguous from %d", want, start)
	}
	packed := make([]int, rapid.IntRange(0, len(want)+2).Draw(t, "room"))
	n := Pack(&s, packed, whole)
	want = want[:min(len(want), len(packed))]
	if !slices.Equal(packed[:n], want) {
		t.Fatalf("packed %v, want %v", packed[:n], want)
	}
	got, model := slices.Repeat([]int{-1}, length), slices.Repeat([]int{-1}, length)
	for _, i := range want {
		model[i] = i
	}
	if m := Unpack(&s, got, packed); m != n || !slices.Equal(got, model) {
		t.Fatalf("unpacked %d as %v, want %d as %v", m, got, n, model)
	}
}

func TestVectorAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		small := rapid.IntRange(0, 5)
		length, count, run, stride := rapid.IntRange(0, 24).Draw(t, "length"), small.Draw(t, "count"), small.Draw(t, "run"), small.Draw(t, "stride")
		var want []int
		for i := range count * run {
			want = append(want, i/run*stride+i%run)
		}
		s, err := Vector(length, count, run, stride)
		if fits := len(want) == 0 || slices.Max(want) < length; fits != (err == nil) {
			t.Fatalf("error %v for %v in %d", err, want, length)
		} else if fits {
			check(t, s, length, want)
		}
	})
}

func TestBlocksAgreeWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const length = 30
		starts := rapid.SliceOfN(rapid.IntRange(0, length), 0, 5).Draw(t, "starts")
		var runs, want []int
		for _, start := range starts {
			run := rapid.IntRange(0, min(6, length-start)).Draw(t, "run")
			runs = append(runs, run)
			for i := range run {
				want = append(want, start+i)
			}
		}
		s, err := Blocks(length, starts, runs)
		if err != nil {
			t.Fatal(err)
		}
		check(t, s, length, want)
	})
}

func TestBoxAgreesWithAModel(t *testing.T) {
	for range 10 {
		rapid.Check(t, func(t *rapid.T) {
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
			s, err := Box(length, full, sub, start)
			if err != nil {
				t.Fatal(err)
			}
			check(t, s, length, want)
		})
	}
}

func TestBadShapesAreRefused(t *testing.T) {
	const huge = math.MaxInt
	refused := func(_ Shape, err error) bool { return err != nil }
	for name, ok := range map[string]bool{
		"negative count":     refused(Vector(9, -1, 1, 1)),
		"negative stride":    refused(Vector(9, 2, 1, -1)),
		"stride that wraps":  refused(Vector(9, 5, 1, 1<<62)),
		"count that wraps":   refused(Vector(9, huge, 2, 0)),
		"uneven lists":       refused(Blocks(9, []int{1}, nil)),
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

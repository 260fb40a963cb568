package match

import (
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// The model of both queues is MPI's own definition: a slice, searched in order.

func fits(receive, message Key) bool {
	return (receive.Source() == Any || receive.Source() == message.Source()) &&
		(receive.Tag() == Any || receive.Tag() == message.Tag())
}

// keys draws from few values, so that they meet, and from some that collide.
func keys(wild bool) *rapid.Generator[Key] {
	values := []uint32{0, 1, 2, 3, 16, 32, 64, 1 << 20, 1<<31 - 1}
	if wild {
		values = append(values, Any, Any)
	}
	return rapid.Custom(func(t *rapid.T) Key {
		return KeyOf(rapid.SampledFrom(values).Draw(t, "source"), rapid.SampledFrom(values).Draw(t, "tag"))
	})
}

func TestMessageGoesToEarliestReceiveThatFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q Posted[int]
		var model []*Receive[int]
		remove := func(i int) {
			q.Remove(model[i])
			model = slices.Delete(model, i, i+1)
		}
		t.Repeat(map[string]func(*rapid.T){
			"post": func(t *rapid.T) {
				for _, k := range rapid.SliceOfN(keys(rapid.Bool().Draw(t, "wild")), 1, 30).Draw(t, "keys") {
					model = append(model, new(Receive[int]))
					q.Add(model[len(model)-1], k)
				}
			},
			"arrive": func(t *rapid.T) {
				for _, k := range rapid.SliceOfN(keys(false), 1, 30).Draw(t, "keys") {
					i := slices.IndexFunc(model, func(r *Receive[int]) bool { return fits(r.Key, k) })
					if got := q.Find(k); slices.Index(model, got) != i || i < 0 && got != nil {
						t.Fatalf("message %x went to receive %d, want %d", k, slices.Index(model, got), i)
					}
					if i >= 0 {
						remove(i)
					}
				}
			},
			"withdraw": func(t *rapid.T) {
				if len(model) == 0 {
					t.Skip("nothing is posted")
				}
				remove(rapid.IntRange(0, len(model)-1).Draw(t, "index"))
			},
			"": func(t *rapid.T) {
				if q.Empty() != (len(model) == 0) {
					t.Fatalf("Empty() = %v with %d posted", q.Empty(), len(model))
				}
			},
		})
	})
}

func TestReceiveTakesEarliestMessageThatFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var entries Entries
		defer entries.Release()
		var q Unexpected
		var model []slab.Ref
		remove := func(i int) {
			q.Remove(&entries, model[i])
			entries.Free(model[i])
			model = slices.Delete(model, i, i+1)
		}
		t.Repeat(map[string]func(*rapid.T){
			"arrive": func(t *rapid.T) {
				for _, k := range rapid.SliceOfN(keys(false), 1, 30).Draw(t, "keys") {
					r := entries.New()
					entries.At(r).Key = k
					q.Add(&entries, r)
					model = append(model, r)
				}
			},
			"receive": func(t *rapid.T) {
				for _, k := range rapid.SliceOfN(keys(true), 1, 30).Draw(t, "keys") {
					i := slices.IndexFunc(model, func(r slab.Ref) bool { return fits(k, entries.At(r).Key) })
					if got := q.Find(&entries, k); slices.Index(model, got) != i || i < 0 && got != 0 {
						t.Fatalf("receive %x took message %d, want %d", k, slices.Index(model, got), i)
					}
					if i >= 0 && rapid.Bool().Draw(t, "not a probe") {
						remove(i)
					}
				}
			},
			"withdraw": func(t *rapid.T) {
				k := keys(false).Draw(t, "key")
				want := slices.DeleteFunc(slices.Clone(model), func(r slab.Ref) bool { return entries.At(r).Key != k })
				got := slices.Sorted(q.With(&entries, k))
				slices.Sort(want)
				if !slices.Equal(got, want) {
					t.Fatalf("With(%x) = %v, want %v", k, got, want)
				}
				if len(got) > 0 {
					remove(slices.Index(model, rapid.SampledFrom(got).Draw(t, "entry")))
				}
			},
			"": func(t *rapid.T) {
				if got := slices.Collect(q.All(&entries)); !slices.Equal(got, model) || q.Len() != len(model) {
					t.Fatalf("the queue holds %v, want %v", got, model)
				}
			},
		})
	})
}

// Programs number their tags in steps, and a careless hash would put them all in
// one place.
func TestSearchDoesNotGrowWithDepth(t *testing.T) {
	const depth, longest = 20_000, 64
	for _, step := range []Key{1, 1 << 10, 1 << 15, 1 << 32, 1<<32 + 1} {
		var posted Posted[int]
		var entries Entries
		var unexpected Unexpected
		for i := range Key(depth) {
			posted.Add(new(Receive[int]), i*step)
			r := entries.New()
			entries.At(r).Key = i * step
			unexpected.Add(&entries, r)
		}
		if last := (depth - 1) * step; posted.Find(last) == nil || unexpected.Find(&entries, last) == 0 {
			t.Fatalf("step %x: the last key is not found", step)
		}
		worst := 0
		for _, r := range posted.buckets {
			for n := 1; r != nil; r, n = r.chain, n+1 {
				worst = max(worst, n)
			}
		}
		run := 0
		for _, r := range unexpected.indexes[exact].slots {
			run++
			if r == 0 {
				run = 0
			}
			worst = max(worst, run)
		}
		if worst > longest {
			t.Errorf("step %x: a search may look at %d of %d entries", step, worst, depth)
		}
		entries.Release()
	}
}

func TestEntryFillsOneCacheLine(t *testing.T) {
	if size := unsafe.Sizeof(Entry{}); size != 64 {
		t.Errorf("an Entry takes %d bytes", size)
	}
}

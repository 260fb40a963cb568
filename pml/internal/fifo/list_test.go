package fifo

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type item struct {
	link Link[item]
}

func TestAListKeepsItsOrderWhicheverItemLeaves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q List[item]
		var want []*item
		items := make([]item, 5)
		for range 50 {
			it := &items[rapid.IntRange(0, len(items)-1).Draw(t, "item")]
			switch i := slices.Index(want, it); {
			case i >= 0:
				q.Remove(&it.link)
				want = slices.Delete(want, i, i+1)
			case rapid.Bool().Draw(t, "front"):
				q.PushFront(it, &it.link)
				want = slices.Insert(want, 0, it)
			default:
				q.Push(it, &it.link)
				want = append(want, it)
			}
			var front *item
			if len(want) > 0 {
				front = want[0]
			}
			if got := slices.Collect(q.All()); !slices.Equal(got, want) || q.Front() != front || q.Empty() != (front == nil) {
				t.Fatalf("it has %v with %p in front, want %v", got, q.Front(), want)
			}
		}
	})
}

func TestALoopMayRemoveEachItemAndMayStopEarly(t *testing.T) {
	var q List[item]
	items := make([]item, 4)
	for i := range items {
		q.Push(&items[i], &items[i].link)
	}
	for it := range q.All() {
		if it == &items[3] {
			break
		}
		q.Remove(&it.link)
	}
	if got := slices.Collect(q.All()); !slices.Equal(got, []*item{&items[3]}) {
		t.Errorf("%d are left, want only the last", len(got))
	}
}

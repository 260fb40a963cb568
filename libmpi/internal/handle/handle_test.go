package handle

import (
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

func TestOnlyALiveHandleOfItsOwnKindFindsAnObject(t *testing.T) {
	comms, groups := NewTable[abi.Comm, int](Comm), NewTable[abi.Comm, int](Group)
	first, second := new(int), new(int)
	stale, _ := comms.Add(first)
	foreign, _ := groups.Add(first)
	if comms.Remove(stale) != first || comms.Remove(stale) != nil {
		t.Error("a handle was not removed exactly once")
	}
	if comms.Get(0) != nil {
		t.Error("0 found an empty slot's object")
	}
	live, _ := comms.Add(second)
	if comms.Get(live) != second {
		t.Error("a live handle found nothing")
	}
	for _, h := range []abi.Comm{0, stale, foreign, live + 1, live + chunkSlots, abi.COMM_NULL, abi.COMM_WORLD, ^abi.Comm(0)} {
		if comms.Get(h) != nil || comms.Remove(h) != nil {
			t.Errorf("%#x found an object", h)
		}
	}
}

func TestThreadsShareATableAndItsSlotsAreUsedAgain(t *testing.T) {
	const threads, each = 4, 3 * chunkSlots
	table := NewTable[abi.Request, int](Request)
	var wg sync.WaitGroup
	for range threads {
		wg.Go(func() {
			for range 20 {
				objects := map[abi.Request]*int{}
				for range each {
					object := new(int)
					h, _ := table.Add(object)
					objects[h] = object
				}
				for h, object := range objects {
					if len(objects) != each || table.Get(h) != object || table.Remove(h) != object {
						t.Errorf("%#x lost its object", h)
						return
					}
				}
			}
		})
	}
	wg.Wait()
	if table.used > threads*each {
		t.Errorf("%d slots were used for %d objects at a time", table.used, threads*each)
	}
}

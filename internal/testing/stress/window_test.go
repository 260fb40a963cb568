package stress

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/mpi"
)

const (
	// windowActors is how many goroutines of each rank make accesses.
	windowActors = 3
	// sums is how many elements are accumulated into. The one after them gives out tickets.
	sums = 1500
	// slotSize is the length of the bytes that one actor has to itself on each rank.
	slotSize = 80 << 10
)

// In a window scene, goroutines make accesses with contexts that expire. An atomic one
// must take effect once if it succeeds, and otherwise not at all. So must a put.
type window struct {
	mu      sync.Mutex
	tallies []*tally
	memory  map[int][]int64 // each rank's numbers at the end
}

// A tally is what one actor has done to one rank.
type tally struct {
	rank    int
	tickets []int64
	sums    [sums]int64
	slot    []byte // what its slot must hold
}

// windows is one rank's handles.
type windows struct {
	numbers *mpi.Window[int64]
	slots   *mpi.Window[byte]
}

func (w *window) play(s *stage) {
	memory := make([]int64, sums+1)
	numbers, err := mpi.NewWindow(s.ctx, s.comm, memory)
	if !s.must(err) {
		return
	}
	slots, err := mpi.NewWindow(s.ctx, s.comm, make([]byte, s.comm.Size()*windowActors*slotSize))
	if !s.must(err) {
		return
	}
	var tallies []*tally
	var accessing sync.WaitGroup
	for i := range windowActors {
		a, slot := s.newActor(), (s.comm.Rank()*windowActors+i)*slotSize
		var own []*tally
		for rank := range s.comm.Size() {
			own = append(own, &tally{rank: rank, slot: make([]byte, slotSize)})
		}
		tallies = append(tallies, own...)
		accessing.Go(func() {
			for n := 0; n < 40 && a.going(); n++ {
				windows{numbers, slots}.access(a, pick(a.random, own...), slot)
			}
		})
	}
	accessing.Wait()
	s.must(errors.Join(numbers.Free(s.ctx), slots.Free(s.ctx)))

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.memory == nil {
		w.memory = make(map[int][]int64)
	}
	w.tallies, w.memory[s.comm.Rank()] = append(w.tallies, tallies...), memory
}

func (w windows) access(a *actor, t *tally, slot int) {
	ctx, cancel := a.either(a.ctx)
	defer cancel()
	numbers, slots := w.numbers.Region(t.rank), w.slots.Region(t.rank)
	switch a.random.IntN(5) {
	case 0:
		old, err := mpi.FetchAndAdd(ctx, w.numbers, 1, numbers, sums)
		if a.happened(ctx, false, err) {
			t.tickets = append(t.tickets, old)
		}
	case 1:
		seen := make([]int64, 1)
		a.must(mpi.AtomicGet(a.ctx, w.numbers, seen, numbers, sums))
		old, err := mpi.CompareAndSwap(ctx, w.numbers, seen[0], seen[0]+1, numbers, sums)
		if a.happened(ctx, false, err) && old == seen[0] {
			t.tickets = append(t.tickets, old)
		}
	case 2:
		var batch []pending
		for range 1 + a.random.IntN(4) {
			delta := a.random.Int64N(1 << 40)
			buf := slices.Repeat([]int64{delta}, pick(a.random, 1, 1+a.random.IntN(sums)))
			request := mpi.Iaccumulate(w.numbers, buf, numbers, 0, mpi.AtomicSum)
			batch = append(batch, pending{request: request, finish: func(_ mpi.Status, happened bool) {
				for i := 0; i < len(buf) && happened; i++ {
					t.sums[i] += delta
				}
				clear(buf)
			}})
		}
		a.await(ctx, batch)
	case 3:
		buf := a.shelf.take(min(a.size(), slotSize))
		copy(buf, contents(a.random.Uint32(), len(buf)))
		a.await(ctx, []pending{{request: mpi.Iput(w.slots, buf, slots, slot), finish: func(_ mpi.Status, happened bool) {
			if happened {
				copy(t.slot, buf)
			}
			a.shelf.put(buf)
		}}})
	case 4:
		buf := a.shelf.take(min(a.size(), slotSize))
		want := poison
		err := mpi.Get(ctx, w.slots, buf, slots, slot)
		if a.happened(ctx, false, err) {
			want = t.slot
		}
		if !bytes.Equal(buf, want[:len(buf)]) {
			a.must(fmt.Errorf("a get of %d bytes from rank %d, whose error is %v, left the wrong bytes", len(buf), t.rank, err)) //nolint:errorlint // it may be nil
		}
		a.shelf.put(buf)
	}
}

func (w *window) audit() error {
	for rank, memory := range w.memory {
		var tickets []int64
		want := make([]int64, sums+1)
		for _, t := range w.tallies {
			if t.rank != rank {
				continue
			}
			tickets = append(tickets, t.tickets...)
			for i, sum := range t.sums {
				want[i] += sum
			}
		}
		want[sums] = int64(len(tickets))
		for i := range want {
			if memory[i] != want[i] {
				return fmt.Errorf("element %d of rank %d is %d, and the accesses that succeeded make it %d", i, rank, memory[i], want[i])
			}
		}
		slices.Sort(tickets)
		for i, ticket := range tickets {
			if ticket != int64(i) {
				return fmt.Errorf("rank %d gave out ticket %d where %d was due", rank, ticket, i)
			}
		}
	}
	return nil
}

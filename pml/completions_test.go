package pml

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

func (r *rig) receives(n int) requestSet {
	set := make(requestSet, n)
	for tag := range set {
		set[tag] = r.World().Irecv(nil, Layout{}, 1, tag)
	}
	return set
}

func TestACompletionCostsAFewLooksWhereverTheNextRequestIsPut(t *testing.T) {
	const n = 1000
	for name, next := range map[string]func(done int) int{
		"in its place":   func(done int) int { return done },
		"after the last": func(done int) int { return done + 1 },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, trustedRail)
			set := r.receives(n)
			for i := range n / 2 {
				set[n/2+i] = Request{}
			}
			f := follow(set)
			defer f.stop()
			want := n/2 - 1
			for range n / 2 {
				set[want].Cancel()
				got, err := f.choose(t.Context())
				if swept := n - f.unswept; got != want || err != nil || swept > busyStretch && f.unswept > 0 {
					t.Fatalf("got %d and %v after %d looks, want %d", got, err, swept, want)
				} else if f.unswept == 0 && got != n/2-1 {
					t.Fatalf("it took a whole sweep to find %d", got)
				}
				r.expect(set[got], ErrCancelled)
				want = next(got)
				set[want] = r.World().Irecv(nil, Layout{}, 1, n)
				f.yielded, f.unswept = got, n
			}
		})
	}
}

func TestEachDoneFollowsEveryChangeOfTheSlice(t *testing.T) {
	for seed := range uint64(20) {
		r, random := newRig(t, trustedRail), rand.New(rand.NewPCG(seed, 0))
		set := r.receives(1 + random.IntN(3*idleStretch)>>random.IntN(10))
		finishOne := func() {
			from := random.IntN(len(set))
			for _, part := range []requestSet{set[from:], set[:from]} {
				if i := slices.IndexFunc(part, Request.Active); i >= 0 {
					part[i].Cancel()
					return
				}
			}
		}
		finishOne()
		changes := 200
		err := private{}.EachDone(t.Context(), set, func(done int) bool {
			if !set[done].done() {
				t.Fatalf("seed %d: request %d is not done", seed, done)
			}
			_, _ = set[done].Wait(t.Context())
			i, j := random.IntN(len(set)), random.IntN(len(set))
			changes--
			switch change := random.IntN(7); {
			case changes < 0:
			case change == 0:
				set[i], set[j] = set[j], set[i]
			case change == 1:
				set[i] = set[j]
			case change == 2:
				set[i] = failed(ErrInvalid)
			case change == 3:
				set[i].Detach()
			default:
				set[i] = r.World().Irecv(nil, Layout{}, 1, 0)
			}
			finishOne()
			return true
		})
		if left := slices.IndexFunc(set, Request.Active); err != nil || left >= 0 {
			t.Fatalf("seed %d: got %v, and request %d is left", seed, err, left)
		}
	}
}

func TestEachDoneWaitsAgainForACompletionThatIsTakenBack(t *testing.T) {
	r := newRig(t, trustedRail)
	set := r.receives(1)
	set[0].Cancel()
	f := follow(set)
	defer f.stop()
	o := set[0].o
	o.state.Freeze()
	if i := f.take(); i >= 0 || !o.is(opstate.Frozen) {
		t.Fatal("a request that a cut holds was taken for done")
	}
	o.complete()
	if i := f.take(); i != 0 {
		t.Errorf("got %d", i)
	}
}

func TestTheMarksOfWaitsThatAreOverDoNotPileUp(t *testing.T) {
	r := newRig(t, trustedRail)
	set := r.receives(1)
	lasting := follow(set)
	defer lasting.stop()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range 1000 {
		_, _ = set.wait(ended, anyOf, nil)
	}
	if n := cap(set[0].o.marks); n > 8 {
		t.Errorf("there is room for %d marks", n)
	}
}

func TestATestOfManyRequestsPollsOnce(t *testing.T) {
	r := newRig(t, trustedRail)
	set := r.receives(100)
	before := r.waiters.flushes
	if (private{}).TestAll(set) || !(private{}).TestSome(set, nil) {
		t.Error("requests that are pending have passed")
	}
	if rounds := r.waiters.flushes - before; rounds != 2 {
		t.Errorf("%d rounds of progress for two tests", rounds)
	}
}

package collective

import (
	"errors"
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/transports/self"
)

// newPair returns the world's group on each rank of a job of two.
func newPair(t *testing.T) (groups [2]*Group) {
	t.Helper()
	uses := []bml.Use{{Transport: self.Group()}}
	for rank := range groups {
		e, err := pml.New(t.Context(), pml.Config{Rails: bml.Config{Rank: rank, Size: 2, Node: "here", Secret: []byte("secret"), Transports: uses}})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(e.Abort)
		groups[rank] = NewGroup(e, e.World(), NewConfig(Settings{}), Topology{})
	}
	for rank, g := range groups {
		if err := g.engine.AddPeers(groups[1-rank].engine.Card()); err != nil {
			t.Fatal(err)
		}
	}
	return groups
}

// agreeOn has both ranks agree on flags.
func agreeOn(t *testing.T, groups [2]*Group, flags uint64) {
	t.Helper()
	var both sync.WaitGroup
	for rank, g := range groups {
		both.Go(func() {
			var got uint64
			agreement, err := g.StartAgree(flags, true)
			if err == nil {
				err = agreement.Flags(t.Context(), &got)
			}
			if got != flags || err != nil {
				t.Errorf("rank %d agreed on %d with the error %v, want %d", rank, got, err, flags)
			}
		})
	}
	both.Wait()
}

func TestABallotLeftBehindIsIgnoredWhenItsTagComesRoundAgain(t *testing.T) {
	groups := newPair(t)
	agreeOn(t, groups, 5)
	// A rank whose coordinator has died sends the decision to all, though they may have returned.
	late := ballot{stepDecided, 1, groups[1].view(forAgree, 5)}
	if err := newRecoveryWire(groups[1].comm, 1).send(t.Context(), late, 0); err != nil {
		t.Fatal(err)
	}
	for _, g := range groups {
		g.Restore(State{Agreements: ballotTags - 2})
	}
	for flags := range uint64(4) {
		agreeOn(t, groups, 10+flags)
	}
}

func TestAnOrdinaryJobStartsFromNothing(t *testing.T) {
	if s := firstState(0); s.Collectives != 0 || s.Agreements != 0 {
		t.Errorf("it starts at %+v", s)
	}
}

func TestCallsGoOnAcrossTheWrapsAtWhichTheFirstSequenceStartsThem(t *testing.T) {
	groups, first := newPair(t), firstState(1<<32-3)
	for _, g := range groups {
		g.Restore(first)
	}
	for flags := range uint64(4) {
		agreeOn(t, groups, flags)
		barrier := &Call{Kind: algorithm.Barrier, Element: Element{Size: 1}}
		a, b := groups[0].Start(barrier), groups[1].Start(barrier)
		_, errA := a.Wait(t.Context())
		_, errB := b.Wait(t.Context())
		if err := errors.Join(errA, errB); err != nil {
			t.Fatal(err)
		}
	}
	last := groups[0].State()
	if first.Agreements/ballotTags == last.Agreements/ballotTags || first.Collectives>>32 == last.Collectives>>32 {
		t.Errorf("from %+v to %+v, a number has not wrapped", first, last)
	}
}

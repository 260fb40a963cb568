package bml

import (
	"errors"
	"fmt"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

func TestTheBitmapsFollowAddPeersAndRemovePeerButNotFailures(t *testing.T) {
	far := network("far", 1)
	far.refuses = errTest
	s := tell(t, network("a", 1), far, network("b", 1))
	expect := func(want string) {
		t.Helper()
		got := "peers of"
		for i, rail := range s.Rails() {
			got += fmt.Sprintf(" %s %v", rail.Name, s.ReachablePeers(i))
		}
		got += fmt.Sprintf("; rails to 1 %v, to 2 %v", s.ReachingRails(1), s.ReachingRails(2))
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	const added = "peers of a {1,2} far {} b {1}; rails to 1 {0,2}, to 2 {0}"
	expect(added)

	s.ReachablePeers(0).ClearAll()
	s.fail("a", 1, btl.ScopePath)
	expect(added)

	s.RemovePeer(1)
	expect("peers of a {2} far {} b {}; rails to 1 {}, to 2 {0}")
}

func TestEachReasonIsKeptOnceAndARankHasItsLatest(t *testing.T) {
	r := reach{size: 4}
	for rank := range 3 {
		r.add(rank, false, errors.New("far"))
	}
	r.add(1, false, nil)
	r.add(2, false, errors.New("odd"))
	got := fmt.Sprint([]error{r.whyNot(0), r.whyNot(1), r.whyNot(2), r.whyNot(3)})
	if want := fmt.Sprintf("[far %v odd %v]", errNotReached, errNotAtPeer); got != want || len(r.reasons) != 2 {
		t.Errorf("got %s, from %d reasons", got, len(r.reasons))
	}
}

func TestThePathsToARankThatIsNotThereDoNotBlameItsTransports(t *testing.T) {
	s := tell(t, network("a", 1))
	s.RemovePeer(1)
	for rank, want := range []string{"the peer has not been added", "the peer has failed or left, and has been removed"} {
		if got := s.PathStates(rank)[0]; got.Role != Unreachable || fmt.Sprint(got.Reason) != want {
			t.Errorf("rank %d is %v, because %v; want %q", rank, got.Role, got.Reason, want)
		}
	}
}

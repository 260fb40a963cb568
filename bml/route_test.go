package bml

import (
	"errors"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

func TestTheHighestPriorityIsActiveAndTheLeastLatencyIsBest(t *testing.T) {
	spare, slow, quick := network("spare", 1), network("slow", 2), network("quick", 2)
	slow.info.Latency, spare.info.MaxPayload = time.Millisecond, 1000
	s := tell(t, spare, slow, quick)
	s.roles(1, "standby, active, active")
	s.roles(2, "active, unreachable, unreachable")
	if len(s.used) != 0 {
		t.Error("a peer that was only asked about has a route")
	}
	if r := s.route(); r.Best().Transport() != "quick" || !r.Striped() || r.Limits().Payload != 1000 || r.inContact() {
		t.Errorf("the best path is %s, with %+v", r.Best().Transport(), r.Limits())
	}
}

func TestAHeaderMustFitTheStandbyThatTakesMostOfIt(t *testing.T) {
	active, standby := network("active", 2), network("standby", 1)
	active.info.HeaderBytes, standby.info.HeaderBytes = 1, 3
	if got := tell(t, active, standby).route().Limits().Header; got != btl.MaxHeader-3 {
		t.Errorf("a header may have %d bytes", got)
	}
}

func TestARemovedPeerIsNotHeardAndItsSuccessorStartsAfresh(t *testing.T) {
	a := network("a", 1)
	s := tell(t, a)
	old := s.route()
	a.sink.Fail(1, &btl.Error{Scope: btl.ScopePeer, Err: errors.New("gone")})
	s.RemovePeer(1)
	for _, rank := range []int{1, -1, 0, 3} {
		a.sink.Frame(rank, []byte{1}, nil)
	}
	if _, err := s.Route(1); err == nil || s.frames != 0 {
		t.Errorf("got %v, and %d frames", err, s.frames)
	}
	s.add(cardOf(1, "b", s.links["a"]))
	s.interest = Sending
	s.pass(time.Second)
	s.owner()
	if s.route() == old {
		t.Error("the old route is in use")
	}
}

func TestThereIsNoRouteToARankOutsideTheJob(t *testing.T) {
	s := tell(t, network("a", 1))
	for _, rank := range []int{-1, 3} {
		if _, err := s.Route(rank); err == nil {
			t.Errorf("there is a route to rank %d", rank)
		}
	}
}

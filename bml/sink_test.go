package bml

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/railyard-mpi/railyard/bml/internal/inbox"
	"github.com/railyard-mpi/railyard/btl"
)

func eventDriven(t *testing.T) (*story, btl.Sink) {
	l := network("a", 1)
	l.info.Polled = false
	return tell(t, l), l.sink
}

func TestAnEventDrivenModuleIsHeldBackButCanAlwaysHandBackALoan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, sink := eventDriven(t)
		go func() {
			for payload, i := make([]byte, inbox.Limit/8), 0; i < 30; i++ {
				sink.Frame(1, []byte{1}, payload)
			}
		}()
		for round := 1; round <= 2; round++ {
			synctest.Wait()
			sink.Done(1, nil)
			s.Poll()
			s.owner("done")
			if s.frames != 8*round {
				t.Errorf("%d frames after %d polls", s.frames, round)
			}
		}
		// The test ends only if this releases the module's goroutine.
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestAnArmedInboxWakesTheOwner(t *testing.T) {
	s, sink := eventDriven(t)
	idle := !s.Arm()
	sink.Frame(1, []byte{1}, nil)
	if !idle || len(s.woken) != 1 || !s.Arm() {
		t.Errorf("idle at first: %v; woken %d times", idle, len(s.woken))
	}
}

func TestWhatWasQueuedOfOneIncarnationIsNotTakenForTheNext(t *testing.T) {
	s, sink := eventDriven(t)
	sink.Frame(1, []byte{1}, nil)
	sink.Fail(1, errors.New("reset"))
	sink.Done(1, nil)
	s.RemovePeer(1)
	s.add(cardOf(1, "b", s.links["a"]))
	s.Poll()
	s.owner("done")
	if s.frames != 0 {
		t.Errorf("%d frames were handed up", s.frames)
	}
}

func TestAPayloadIsPlacedOnlyForARankThatTheRailReaches(t *testing.T) {
	a := network("a", 1)
	s := tell(t, a)
	for rank, want := range []int{0, 5} {
		if got := len(a.sink.Place(rank, nil, 5)); got != want {
			t.Errorf("rank %d got a place of %d bytes", rank, got)
		}
		a.sink.Placing(rank, nil, 5, 1)
		a.sink.Placed(rank, nil, 5)
	}
	s.owner("rank 1 placing", "rank 1 placed")
}

func TestAFloodOfStrangersIsCountedButSeldomLogged(t *testing.T) {
	a := network("a", 1)
	s := tell(t, a)
	for range 7 {
		a.sink.Refused(errTest)
	}
	s.logged("stranger refused rail=a total=1", "stranger refused rail=a total=2", "stranger refused rail=a total=4")
	if n := s.Rails()[0].Refused; n != 7 {
		t.Errorf("%d were counted", n)
	}
}

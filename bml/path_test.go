package bml

import (
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

func TestAFullPathIsReadyWhenItsModuleHasRoom(t *testing.T) {
	a := network("a", 1)
	a.result = btl.Full
	s := tell(t, a)
	p := s.route().Best()
	result := p.Send(&btl.Frame{})
	s.pass(4 * TickInterval)
	if result != btl.Full || !p.Full() || !p.MayAccept() || s.ready != 0 {
		t.Fatalf("result %d, full %v, may accept %v, ready %d times", result, p.Full(), p.MayAccept(), s.ready)
	}
	for _, rank := range []int{-1, 2, 1, 1} {
		a.sink.Room(rank)
	}
	if p.Full() || s.ready != 1 {
		t.Errorf("full %v, ready %d times", p.Full(), s.ready)
	}
}

func TestRoomThatComesBeforeSendHasAnsweredFullIsNotLost(t *testing.T) {
	a := network("a", 1)
	a.result, a.inSend = btl.Full, func() { a.sink.Room(1) }
	s := tell(t, a)
	p := s.route().Best()
	for _, offers := range []int{1, 2} { // the second finds the path full already
		for range offers {
			p.Send(&btl.Frame{})
		}
		ready := s.ready
		if !p.Full() || !s.Arm() {
			t.Fatalf("after %d offers: full %v, and work waits %v; want both", offers, p.Full(), s.Arm())
		}
		s.Poll()
		if p.Full() || s.ready != ready+1 {
			t.Errorf("after %d offers and a Poll: full %v, ready %d times", offers, p.Full(), s.ready-ready)
		}
	}
}

func TestAFrameThatIsRefusedWithAnErrorMayBeOfferedAgainAtTheNextTick(t *testing.T) {
	a := network("a", 1)
	a.err = &btl.Error{Scope: btl.ScopeOperation, Err: errTest}
	s := tell(t, a)
	p := s.route().Best()
	result := p.Send(&btl.Frame{})
	s.owner()
	if result != btl.Full || p.MayAccept() || !s.Arm() {
		t.Fatalf("result %d, may accept %v, or the owner may sleep", result, p.MayAccept())
	}
	s.Poll()
	s.owner("send failed a")
	s.Tick(TickInterval)
	if p.Full() || p.Down() || s.ready != 1 {
		t.Errorf("full %v, down %v, ready %d times", p.Full(), p.Down(), s.ready)
	}
}

func TestOnlyARailThatMayHoldAFrameIsFlushed(t *testing.T) {
	a, b := network("a", 2), network("b", 1)
	s := tell(t, a, b)
	paths := s.route().Paths()
	paths[0].Send(&btl.Frame{More: true})
	paths[0].Send(&btl.Frame{More: true})
	paths[1].Send(&btl.Frame{})
	s.Flush()
	s.Flush()
	if a.flushes != 1 || b.flushes != 0 {
		t.Errorf("the modules were flushed %d and %d times", a.flushes, b.flushes)
	}
}

func TestASendThatIsWrittenOutInLineIsCountedAndFlushedLikeAnyOther(t *testing.T) {
	a := network("a", 1)
	s := tell(t, a)
	p := s.route().Best()
	for _, more := range []bool{false, true, true} {
		f := &btl.Frame{Payload: make([]byte, 5), More: more}
		result, err := p.Module().Send(p.Rank(), f)
		if !p.TryRecordCopied(f) {
			p.RecordSend(f, result, err)
		}
	}
	s.Flush()
	if state := s.PathStates(1)[0]; state.FramesSent != 3 || state.BytesSent != 15 || a.flushes != 1 {
		t.Errorf("got %+v, and %d flushes", state, a.flushes)
	}
}

func TestAStampIsRoutineUnlessItTellsOfALossOrThePathIsDown(t *testing.T) {
	s := tell(t, network("a", 1))
	p := s.route().Best()
	if !p.IsRoutine(Stamp{Echo: true}) || p.IsRoutine(Stamp{Losses: 1}) {
		t.Error("the loss count does not decide")
	}
	p.ReceivedRoutine(Stamp{Echo: true})
	s.Tick(TickInterval)
	if !s.route().Answered() {
		t.Error("a routine stamp is no answer")
	}
	s.fail("a", 1, btl.ScopePath)
	if p.IsRoutine(Stamp{Echo: true}) {
		t.Error("a stamp that would heal the path is routine")
	}
}

package contract

import (
	"fmt"

	"github.com/railyard-mpi/railyard/btl"
)

// A sink records what one module reports, and checks that it may call now.
type sink struct {
	*end
	info btl.Info
}

// When a polled module may make a call.
type occasion uint8

const (
	always occasion = iota
	inMethod
	inPoll
)

// enter locks the rig, and returns what unlocks it.
func (s *sink) enter(name string, when occasion) (leave func()) {
	s.r.mu.Lock()
	inside := s.inside.Load()
	switch {
	case s.closed:
		s.r.t.Errorf("rank %d: Sink.%s was called after Close", s.rank, name)
	case !s.info.Polled:
	case when != always && inside == "":
		s.r.t.Errorf("rank %d: a polled module called Sink.%s from outside its methods", s.rank, name)
	case when == inPoll && inside != "Poll":
		s.r.t.Errorf("rank %d: a polled module called Sink.%s from inside %s, not Poll", s.rank, name, inside)
	}
	return s.r.mu.Unlock
}

func (s *sink) Frame(from int, header, payload []byte) {
	s.r.mu.Lock()
	gate := s.gate
	if gate != nil {
		s.stalled++
	}
	s.r.mu.Unlock()
	if gate != nil && !s.info.Polled {
		<-gate
	}
	defer s.enter("Frame", inPoll)()
	s.r.arrive(s.end, from, header, payload)
}

func (s *sink) Place(_ int, header []byte, size int) []byte {
	defer s.enter("Place", inPoll)()
	if !s.info.Polled {
		s.r.t.Errorf("rank %d: an event-driven module called Sink.Place", s.rank)
	}
	return s.place(header, size)
}

// Placing is only a hint. A false one shows in the stack's cases, as a bad checksum.
func (*sink) Placing(int, []byte, int, int) {}

func (s *sink) Placed(from int, header []byte, _ int) {
	defer s.enter("Placed", inPoll)()
	s.placed(from, header)
}

func (s *sink) Done(token btl.Token, err error) {
	defer s.enter("Done", inMethod)()
	s.takeBack(token, true, err)
}

func (s *sink) Room(rank int) {
	defer s.enter("Room", inMethod)()
	if rank < 0 || rank >= jobSize {
		s.r.t.Errorf("rank %d: Sink.Room for rank %d, in a job of %d", s.rank, rank, jobSize)
		return
	}
	s.rooms[rank]++
}

func (s *sink) Fail(rank int, err error) {
	defer s.enter("Fail", inMethod)()
	s.fail(rank, err)
}

func (s *sink) Wake() {
	defer s.enter("Wake", always)()
	s.woken.Store(true)
}

func (s *sink) Refused(why error) {
	defer s.enter("Refused", always)()
	if why == nil {
		s.r.t.Errorf("rank %d: Sink.Refused gave no reason", s.rank)
	}
	s.refused++
}

// fail records the failure of a path, under r.mu. No case breaks a module or
// ends a process, so a wider scope is never true.
func (e *end) fail(rank int, err error) {
	r := e.r
	switch scope := btl.ScopeOf(err); {
	case r.closing:
	case err == nil:
		r.t.Errorf("rank %d: Sink.Fail gave no error", e.rank)
	case scope == btl.ScopePeer:
		r.t.Errorf("rank %d: ScopePeer for rank %d, whose process is alive: %v", e.rank, rank, err)
	case scope == btl.ScopeModule:
		r.t.Errorf("rank %d: ScopeModule, although at most one path has failed: %v", e.rank, err)
	case rank < 0 || rank >= jobSize:
		r.t.Errorf("rank %d: Sink.Fail for rank %d, in a job of %d", e.rank, rank, jobSize)
	default:
		e.failed[rank]++
		r.failures++
		r.trouble = fmt.Sprintf("rank %d's path to rank %d failed: %v", e.rank, rank, err)
	}
}

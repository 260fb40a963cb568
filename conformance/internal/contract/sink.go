package contract

import (
	"bytes"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// A sink records what one module reports, and checks that it may call now.
type sink struct {
	*end
	info   btl.Info
	module int
}

// When a polled module may make a call.
type occasion uint8

const (
	always occasion = iota
	inMethod
	inPoll
)

// dawdling is long enough for a Close that does not wait to return.
const dawdling = 30 * time.Millisecond

// enter locks the rig, and returns what unlocks it.
func (s *sink) enter(name string, when occasion) (leave func()) {
	if (when == always || !s.info.Polled) && s.dawdle.Swap(false) {
		time.Sleep(dawdling)
	}
	r := s.r
	r.mu.Lock()
	inside := s.inside.Load()
	switch {
	case s.closed:
		r.breach(rule.Closed, "rank %d: Sink.%s was called, or still under way, after Close", s.rank, name)
	case !s.info.Polled:
	case when != always && inside == "":
		r.breach(rule.PolledCalls, "rank %d: a polled module called Sink.%s from outside its methods", s.rank, name)
	case when == inPoll && inside != "Poll":
		r.breach(rule.PolledCalls, "rank %d: a polled module called Sink.%s from inside %s, not Poll", s.rank, name, inside)
	}
	return s.leave
}

func (s *sink) leave() {
	s.r.mu.Unlock()
	select {
	case s.r.news <- struct{}{}:
	default:
	}
}

// excuse spares a polled module the time that the suite has taken to check a
// frame. That is long under the race detector, and one Poll may hand up thousands.
func (s *sink) excuse(since time.Time) {
	if s.info.Polled {
		s.inSink.Add(time.Since(since))
	}
}

func (s *sink) Frame(from int, header, payload []byte) {
	defer s.excuse(time.Now())
	s.handed.Inc()
	if !s.info.Polled {
		s.stall(header, payload)
	} else if s.onFrame != nil {
		s.onFrame()
	}
	defer s.enter("Frame", inPoll)()
	if f := s.r.ledger[string(header)]; f != nil {
		f.at = s.module
	}
	s.arrive(from, header, payload)
}

// stall waits at the gate while the end is frozen.
func (s *sink) stall(header, payload []byte) {
	s.r.mu.Lock()
	gate := s.gate
	if gate == nil {
		s.r.mu.Unlock()
		return
	}
	s.stalled++
	s.leave()
	headerBefore, payloadBefore := bytes.Clone(header), bytes.Clone(payload)
	<-gate
	if !bytes.Equal(header, headerBefore) || !bytes.Equal(payload, payloadBefore) {
		s.r.breach(rule.SteadyFrame, "rank %d: a frame changed while Sink.Frame had it", s.rank)
	}
}

// enterPlacing is enter for the calls that only a polled module makes.
func (s *sink) enterPlacing(name string) (leave func()) {
	if !s.info.Polled {
		s.r.breach(rule.NoPlacing, "rank %d: an event-driven module called Sink.%s", s.rank, name)
	}
	return s.enter(name, inPoll)
}

func (s *sink) Place(from int, header []byte, size int) []byte {
	defer s.excuse(time.Now())
	defer s.enterPlacing("Place")()
	return s.place(from, header, size)
}

func (s *sink) Placing(from int, header []byte, size, stored int) {
	defer s.excuse(time.Now())
	defer s.enterPlacing("Placing")()
	s.placing(from, header, size, stored)
}

func (s *sink) Placed(from int, header []byte, size int) {
	defer s.excuse(time.Now())
	s.handed.Inc()
	defer s.enterPlacing("Placed")()
	s.placed(from, header, size)
}

func (s *sink) Done(token btl.Token, err error) {
	s.reported.Inc()
	defer s.enter("Done", inMethod)()
	s.handedBack(token, err)
}

func (s *sink) Room(rank int) {
	defer s.enter("Room", inMethod)()
	if rank < 0 || rank >= s.cfg.Size {
		s.r.breach(rule.Room, "rank %d: Sink.Room for rank %d, in a job of %d", s.rank, rank, s.cfg.Size)
	}
	s.path(rank).owed = false
}

func (s *sink) Fail(rank int, err error) {
	s.reported.Inc()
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
		s.r.breach(rule.Refused, "rank %d: Sink.Refused gave no reason", s.rank)
	}
	s.refused++
}

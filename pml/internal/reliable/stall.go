package reliable

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/railyard-mpi/railyard/bml"
)

// A path can answer every probe and still deliver nothing, as one does that damages or drops
// whatever is long. So what is sent to a peer is judged by whether its front moves: the
// oldest frame that has not arrived, and likewise the oldest chunk.

// maxLosses is how often a front is lost before its path is blamed.
const maxLosses = 6

// A Front is the oldest frame or chunk that has not been delivered.
type Front struct {
	ID   FrontID
	Size int
	// Flight is nil if no path has taken it.
	Flight *Flight
}

// A FrontID tells one front from the next. The zero FrontID is no front's.
type FrontID struct{ Stream, Position uint64 }

// frameStream is the Stream of the sequenced frames. That of a chunk is the handle of its transfer.
const frameStream = 1

// path returns where the front is in flight, or nil.
func (f Front) path() *bml.Path {
	if f.Flight == nil {
		return nil
	}
	return f.Flight.path
}

// A stall follows one front.
//
// Invariant: all but refused and size describe the time since the front became the front.
type stall struct {
	front  FrontID
	losses int
	// waited is the time for which nothing ahead of the front has moved. answered is that part
	// of it in which the peer was not silent, and resetAt its value at the last loss.
	waited, answered, resetAt time.Duration
	// order is the front's among the flights. One before it that lands shows that the path is
	// only slow.
	order  uint64
	moving bool
	// refused says that a frame has found no room, and has not been offered again. It is then the
	// front, and size is the length of its payload.
	refused bool
	size    int
}

// follow starts afresh if the front has moved.
func (s *stall) follow(f Front) {
	if s.front != f.ID {
		*s = stall{front: f.ID, refused: s.refused, size: s.size}
	}
	s.order = math.MaxUint64
	if f.path() != nil {
		s.order = f.Flight.order
	}
}

func (s *stall) trouble(f Front) error {
	if s.losses < maxLosses {
		return fmt.Errorf("it answers, but a frame of %d bytes does not arrive", f.Size)
	}
	return fmt.Errorf("it answers, but has lost or damaged a frame of %d bytes %d times", f.Size, s.losses)
}

// stalls follows the two fronts that a peer has.
type stalls struct {
	frames, chunks stall
	launches       uint64
	futile         int // the losses since anything last arrived
	resting        bool
}

func (s *stalls) landed(f *Flight) {
	s.frames.moving = s.frames.moving || f.order < s.frames.order
	s.chunks.moving = s.chunks.moving || f.order < s.chunks.order
	s.futile = 0
}

// Moving hears that bytes are reaching the peer, though no whole frame has.
func (c *Conn) Moving() { c.stalls.frames.moving, c.stalls.chunks.moving = true, true }

// eachFront visits the fronts that there are.
func (c *Conn) eachFront(visit func(*stall, Front)) {
	see := func(s *stall, f Front) {
		s.follow(f)
		visit(s, f)
	}
	switch s := &c.stalls.frames; {
	case c.out.kept.Len() > 0:
		f := c.out.kept.At(0)
		see(s, Front{FrontID{frameStream, uint64(c.out.oldest())}, f.payload.Len, &f.Flight})
	case s.refused:
		see(s, Front{FrontID{frameStream, uint64(c.out.next)}, s.size, nil})
	default:
		*s = stall{}
	}
	if f, ok := c.chunks.Front(); ok {
		see(&c.stalls.chunks, f)
	} else {
		c.stalls.chunks = stall{}
	}
}

// chargeLoss counts the loss of a front against its path. failed is the path that has
// reported the loss, or nil if a timer has. A front that no path has taken is lost with any
// failure, which its own sending may have caused.
func (c *Conn) chargeLoss(isLost func(*Flight) bool, failed *bml.Path) {
	c.eachFront(func(s *stall, f Front) {
		path := f.path()
		switch {
		case path != nil && isLost(f.Flight):
		case path == nil && failed != nil:
			path = failed
		default:
			return
		}
		s.losses++
		s.resetAt = s.answered
		switch {
		case s.losses < maxLosses && (failed != nil || s.answered < c.endpoint.cfg.PeerTimeout/4):
		case failed == nil: // a timer backs off by itself
			path.FailOver(s.trouble(f), 0)
		default:
			c.failOverOrRest(path, s.trouble(f))
		}
	})
}

var errFutile = errors.New("it answers, but loses or damages all that is sent again")

// chargeFutility hears that a path has lost something. The front may be held up elsewhere,
// while what follows it is lost and retransmitted again and again.
func (c *Conn) chargeFutility(path *bml.Path) {
	c.stalls.futile++
	if c.stalls.futile > 2*maxLosses {
		c.failOverOrRest(path, errFutile)
	}
}

func (c *Conn) failOverOrRest(path *bml.Path, why error) {
	if !path.FailOver(why, 0) {
		c.stalls.resting = true
		c.host.WantTick()
	}
}

// TickStalls is called once in each health tick. It resets a path on which a front stands
// still, and in the end gives the peer up. It returns the longest that a front has waited,
// and that front's length.
func (c *Conn) TickStalls(step time.Duration) (longest time.Duration, size int) {
	if c.stalls.resting {
		c.stalls.resting = false
		c.host.Schedule()
	}
	c.eachFront(func(s *stall, f Front) {
		c.accrue(s, step)
		if s.waited > longest {
			longest, size = s.waited, f.Size
		}
		c.judge(s, f)
	})
	return longest, size
}

// accrue adds a tick to the time for which a front has stood still.
func (c *Conn) accrue(s *stall, step time.Duration) {
	switch {
	case s.moving && s.losses < maxLosses || c.self:
		s.waited, s.answered, s.resetAt = 0, 0, 0
	case c.route.Silence() < c.endpoint.cfg.PeerTimeout/4:
		s.waited += step
		s.answered += step
	case !c.route.SilenceExcused():
		s.waited += step
	}
	s.moving = false
}

func (c *Conn) judge(s *stall, f Front) {
	switch timeout, path := c.endpoint.cfg.PeerTimeout, f.path(); {
	case s.waited >= timeout && c.route.Silence() >= timeout/2:
		c.host.GiveUp(c.route.TimeoutError())
	case s.waited >= timeout:
		c.host.GiveUp(fmt.Errorf("nothing has been delivered for %v: %w", timeout, c.route.NoPathError(s.trouble(f))))
	case s.answered >= max(s.resetAt, timeout/4)+timeout/8 && c.route.Silence() == 0:
		s.resetAt = s.answered
		if path == nil {
			path = c.route.Best()
		}
		if path != nil && !path.FailOver(s.trouble(f), s.answered) {
			path.Reset(s.trouble(f)) // so that all on it is retransmitted
		}
	}
}

// Stranded reports whether a frame may be stuck on a path that is not the best, such as one
// sent on a standby just before the best path healed.
func (c *Conn) Stranded() bool {
	for i := range c.out.kept.Len() {
		if path := c.out.kept.At(i).path; path != nil && path != c.route.Best() {
			return true
		}
	}
	return false
}

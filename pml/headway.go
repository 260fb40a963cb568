package pml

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

// A front is the oldest undelivered frame or chunk.
type front struct {
	place  frontPlace
	size   int
	flight *flight // nil if no path has taken it
}

// A frontPlace tells one front from the next.
type frontPlace struct{ transfer, position uint64 }

// path returns where the front is in flight, or nil.
func (f front) path() *bml.Path {
	if f.flight == nil {
		return nil
	}
	return f.flight.path
}

// A headway follows one front.
//
// Invariant: all but refused describe the time since the front came to its place.
type headway struct {
	place  frontPlace
	losses int
	// waited is the time for which nothing ahead of the front has moved. answered is that part
	// of it in which the peer was not silent, and resetAt its value at the last loss.
	waited, answered, resetAt time.Duration
	// order is the front's among the flights. One before it that lands shows that the path is
	// only slow.
	order  uint64
	moving bool
	// refused is one more than the length of a payload that the last pump could not send, or 0.
	refused int
}

// follow starts afresh if the front has moved.
func (h *headway) follow(f front) {
	if h.place != f.place {
		*h = headway{place: f.place, refused: h.refused}
	}
	h.order = math.MaxUint64
	if f.path() != nil {
		h.order = f.flight.order
	}
}

// headways is the two that a peer has.
type headways struct {
	frames, chunks headway
	launches       uint64
	futile         int // the losses since anything last arrived
	// resting holds back what is sent again until the next tick. The only path keeps losing it.
	resting bool
}

func (hs *headways) landed(f *flight) {
	hs.frames.moving = hs.frames.moving || f.order < hs.frames.order
	hs.chunks.moving = hs.chunks.moving || f.order < hs.chunks.order
	hs.futile = 0
}

// eachFront visits the fronts that there are.
func (p *peer) eachFront(visit func(*headway, front)) {
	see := func(h *headway, f front) {
		h.follow(f)
		visit(h, f)
	}
	switch h := &p.headways.frames; {
	case p.out.kept.len > 0:
		f := p.out.kept.at(0)
		see(h, front{frontPlace{1, uint64(p.out.oldest())}, f.payload.Len, &f.flight})
	case h.refused > 0:
		see(h, front{frontPlace{1, uint64(p.out.next)}, h.refused - 1, nil})
	default:
		*h = headway{}
	}
	h := &p.headways.chunks
	if len(p.pushes) == 0 {
		*h = headway{}
		return
	}
	t := p.pushes[0]
	f := front{place: frontPlace{t.handle, uint64(t.offset(t.acked.base))}, size: t.chunk}
	if t.acked.base < t.next {
		f.flight = t.flight(t.acked.base)
	}
	see(h, f)
}

// chargeLoss hears that a path is about to be blamed for losing what lost selects. A front
// that no path has taken is lost with any failure, which its own sending may have caused.
func (e *Engine) chargeLoss(p *peer, lost func(*flight) bool, failed *bml.Path) {
	p.eachFront(func(h *headway, f front) {
		path := f.path()
		switch {
		case path != nil && lost(f.flight):
		case path == nil && failed != nil:
			path = failed
		default:
			return
		}
		h.losses = h.losses + 1
		h.resetAt = h.answered
		switch {
		case h.losses < maxLosses && (failed != nil || h.answered < e.cfg.Rails.PeerTimeout/4):
		case failed == nil: // a timer backs off by itself
			path.FailOver(f.trouble(h), 0)
		default:
			e.leaveOrRest(p, path, f.trouble(h))
		}
	})
}

var errFutile = errors.New("it answers, but loses or damages all that is sent again")

// chargeFutility hears that a path has lost something. The front may be held up elsewhere,
// while what follows it goes round and round.
func (e *Engine) chargeFutility(p *peer, path *bml.Path) {
	p.headways.futile++
	if p.headways.futile > 2*maxLosses {
		e.leaveOrRest(p, path, errFutile)
	}
}

func (e *Engine) leaveOrRest(p *peer, path *bml.Path, why error) {
	if !path.FailOver(why, 0) {
		p.headways.resting, e.timers.restless = true, true
	}
}

func (f front) trouble(h *headway) error {
	if h.losses < maxLosses {
		return fmt.Errorf("it answers, but a frame of %d bytes does not arrive", f.size)
	}
	return fmt.Errorf("it answers, but has lost or damaged a frame of %d bytes %d times", f.size, h.losses)
}

// tickHeadway resets a path on which a front stands still, and in the end gives the peer up.
// It returns the longest that a front has waited, and that front's length.
func (e *Engine) tickHeadway(p *peer, step time.Duration) (longest time.Duration, size int) {
	if p.headways.resting {
		p.headways.resting = false
		e.schedule(p)
	}
	timeout := e.cfg.Rails.PeerTimeout
	p.eachFront(func(h *headway, f front) {
		switch {
		case h.moving && h.losses < maxLosses || p.rank == e.cfg.Rails.Rank:
			h.waited = 0
			h.answered = 0
			h.resetAt = 0
		case p.route.Silence() < timeout/4:
			h.waited = h.waited + step
			h.answered = h.answered + step
		case !p.route.SilenceExcused():
			h.waited += step
		}
		h.moving = false
		if h.waited > longest {
			longest, size = h.waited, f.size
		}
		switch path := f.path(); {
		case h.waited >= timeout && p.route.Silence() >= timeout/2:
			e.giveUpOn(p, p.route.TimeoutError())
		case h.waited >= timeout:
			e.giveUpOn(p, fmt.Errorf("nothing has been delivered for %v: %w", timeout, p.route.NoPathError(f.trouble(h))))
		case h.answered >= max(h.resetAt, timeout/4)+timeout/8 && p.route.Silence() == 0:
			h.resetAt = h.answered
			if path == nil {
				path = p.route.Best()
			}
			if path != nil && !path.FailOver(f.trouble(h), h.answered) {
				path.Reset(f.trouble(h)) // so that all on it is sent again
			}
		}
	})
	return longest, size
}

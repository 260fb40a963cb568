package pml

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// Before a verdict is carried out, the rails are polled until drainIdle
	// rounds in a row find nothing, or for drainRounds, so that the peer's
	// last messages are not lost.
	drainIdle, drainRounds = 64, 1 << 14
	// maxReason is the most bytes of a cause that are passed on. They fit any packet, since
	// the news may be of a link that loses what is long.
	maxReason = 512
	// noticeTime is how long a launcher may take to tell that a rank has left.
	noticeTime = 500 * time.Millisecond
)

// A verdict is the news that a peer has failed or left.
type verdict struct {
	rank        int
	incarnation uint32
	cause       error // nil if it left in good order
	code        int   // not 0 if it has aborted the job
	proof       bool
	witnessed   bool // see dismissal.go
	hearsay     bool // another rank's conclusion
}

// The bits of a verdict on the wire.
const (
	verdictProved = 1 << iota
	verdictWitnessed
)

func (v *verdict) encode(b *body) {
	b.putU32(atRank, uint32(v.rank))
	b.putU32(atIncarnation, v.incarnation)
	b.putU32(atGrounds, uint32(bit(v.proof)*verdictProved|bit(v.witnessed)*verdictWitnessed))
	b.putU32(atCode, uint32(v.code))
}

// reason returns as much of the cause as a frame to the peer can hold.
func (v *verdict) reason(to *peer) []byte {
	text := v.cause.Error()
	return []byte(text[:min(len(text), maxReason, to.limits.Payload)])
}

func decodeVerdict(h header, reason []byte) verdict {
	grounds := h.u32(atGrounds)
	return verdict{
		rank: int(h.u32(atRank)), incarnation: h.u32(atIncarnation), code: int(int32(h.u32(atCode))),
		cause: errors.New(strings.ToValidUTF8(string(reason[:min(len(reason), maxReason)]), "")),
		proof: grounds&verdictProved != 0, witnessed: grounds&verdictWitnessed != 0, hearsay: true,
	}
}

// explain returns the error for operations with the peer.
func (v *verdict) explain(p *peer) error {
	switch {
	case v.cause == nil:
		return closedError(p)
	case !p.contacted && !v.proof && !v.hearsay:
		return fmt.Errorf("%w, %w: %w", ErrPeerFailed, ErrUnreachable, v.cause)
	}
	return fmt.Errorf("%w: rank %d: %w", ErrPeerFailed, p.rank, v.cause)
}

type verdicts struct {
	pending []verdict
	failed  []*peer
	spread  []verdict // what every acquaintance is told
	givenUp []verdict // those without proof
}

func (v *verdicts) add(news verdict) { v.pending = append(v.pending, news) }

// PeerFailed gives proof that an incarnation of a rank has died. The verdict is
// final, and spreads to the other ranks.
func (e *Engine) PeerFailed(rank int, incarnation uint32, cause error) {
	if cause == nil {
		cause = errors.New("it died")
	}
	e.hear(verdict{rank: rank, incarnation: incarnation, cause: worded{cause.Error(), cause}, proof: true})
}

// A worded error has had its text taken, so that printing it runs no code of the program's.
type worded struct {
	text string
	err  error
}

func (w worded) Error() string { return w.text }
func (w worded) Unwrap() error { return w.err }

// PeerLeft says that an incarnation of a rank has closed its engine. A rank says
// goodbye itself, but only to those that it has been in contact with.
func (e *Engine) PeerLeft(rank int, incarnation uint32) {
	e.hear(verdict{rank: rank, incarnation: incarnation})
}

func (e *Engine) hear(v verdict) {
	e.enter()
	defer e.unlock()
	if uint(v.rank) < uint(e.cfg.Rails.Size) && !e.closer.ended {
		e.verdicts.add(v)
		e.background.handOver()
	}
}

// fault gives up a peer that has broken the protocol.
func (e *Engine) fault(p *peer, what string) {
	if !p.faulted {
		p.faulted, p.unchecked = true, nil
		cause := errors.New("it broke the protocol: " + what)
		e.verdicts.add(verdict{rank: p.rank, incarnation: e.peers.known[p.rank].incarnation, cause: cause, witnessed: true})
	}
}

// vanished takes a rail's proof that a peer's process has gone. It may have left with no goodbye,
// if it had never heard this rank or had tired of waiting for it. So the news that it had closed is
// given time to come. A launcher's comes at once, and so does its word of a death.
func (e *Engine) vanished(p *peer, cause error) {
	v := verdict{rank: p.rank, incarnation: e.peers.known[p.rank].incarnation, cause: cause, proof: true}
	timeout := e.cfg.Rails.PeerTimeout
	switch {
	case p.fate.dismissal != nil:
		e.verdicts.add(v)
	case !e.watch.on || e.timers.stalled(e.sched.Now(), noticeTime) > time.Second && p.heard():
		p.fate.delay(v, min(noticeTime, timeout/2))
	case p.messaged || p.out.acked != e.first:
		e.verdicts.add(v)
	default:
		p.fate.delay(v, timeout/4*3)
	}
	e.timers.restless = true
}

func (e *Engine) deathArrived(from *peer, h header, reason []byte) {
	v := decodeVerdict(h, reason)
	switch {
	case v.rank >= e.cfg.Rails.Size:
		e.fault(from, "it reported the death of a rank that does not exist")
	case v.proof || v.witnessed || e.isNear(from.rank):
		e.verdicts.add(v)
	case v.rank != e.cfg.Rails.Rank && v.incarnation == e.peers.known[v.rank].incarnation:
		e.sound(v.rank).doubt.accused = true
		e.timers.restless = true
	}
}

func (e *Engine) tellDeath(to *peer, v *verdict) {
	if to.rank != v.rank && to.rank != e.cfg.Rails.Rank {
		v.encode(e.tellWith(to, kindDeath, v.reason(to)))
	}
}

// contact notes that a frame has passed. A new acquaintance is told of every
// death, so verdicts reach even a rank that was talking to nobody at the time.
func (e *Engine) contact(p *peer) {
	if p.contacted {
		return
	}
	p.contacted = true
	for i := range e.verdicts.spread {
		e.tellDeath(p, &e.verdicts.spread[i])
	}
}

func (e *Engine) carryOutVerdicts() {
	batch := e.verdicts.pending
	e.verdicts.pending = nil
	if slices.ContainsFunc(batch, e.isNews) {
		for idle, rounds := 0, 0; idle < drainIdle && rounds < drainRounds; rounds++ {
			idle++
			if e.rails.Poll() {
				idle = 0
			}
		}
		e.sendDue() // the last answers, while the rails still take them
	}
	for _, v := range batch {
		e.carryOut(v)
	}
	e.tendWatch()
}

// isNews reports whether a verdict is on a peer that may still have frames on
// their way. One that left in good order has had all of its own acknowledged.
func (e *Engine) isNews(v verdict) bool {
	p := e.peers.byRank[v.rank]
	return p == nil && v.cause != nil || p != nil && p.gone == nil
}

func (e *Engine) carryOut(v verdict) {
	if v.rank == e.cfg.Rails.Rank || v.incarnation != e.peers.known[v.rank].incarnation {
		return
	}
	p := e.peers.byRank[v.rank]
	if p == nil {
		p = &peer{rank: v.rank}
		e.peers.byRank[v.rank] = p
	}
	if v.code != 0 && e.closer.ending.Err == nil {
		e.noteEnding(Ending{v.code, fmt.Errorf("rank %d has ended the job: %w", v.rank, v.cause)})
		if p.gone != nil {
			e.spread(v) // it was known to have gone, but not how
		}
	}
	// The others may know that this rank is on its way out, and that alone be why they ignore it.
	voiceless := !v.hearsay && (e.watch.on && e.watch.leaving || e.closer.resigned || e.closer.cause != nil)
	switch {
	case p.gone != nil:
		if v.proof && p.fate.dismissal != nil {
			e.disconnect(p)
		}
		p.fate.proof = p.fate.proof || v.proof
	// One that has had our goodbye owes us none.
	case v.cause == nil, p.goodbyeAt != 0, e.watch.closed.Test(uint(p.rank)) && v.code == 0, voiceless && !p.occupied() && !p.owesAck() && p.waiting == 0:
		e.noteUnheeded(p, false)
		e.part(p, closedError(p))
		e.disconnect(p)
	case voiceless:
		e.condemn(p, v)
	case v.proof:
		e.spread(v)
		e.condemn(p, v)
	default:
		e.giveUp(p, v)
	}
}

// giveUp carries out a verdict without proof.
func (e *Engine) giveUp(p *peer, v verdict) {
	if p.fate.dismissal == nil {
		told := v
		if !v.hearsay {
			told.cause = fmt.Errorf("rank %d gave it up: %w", e.cfg.Rails.Rank, v.cause)
			if tell := e.cfg.OnGivenUp; tell != nil {
				e.sched.Go(func() { tell(v.rank, v.incarnation, told.cause) })
			}
		}
		if p.route != nil {
			p.fate.dismissal = &told
			p.unchecked = nil
		}
		e.verdicts.givenUp = append(e.verdicts.givenUp, told)
		e.spread(told)
	}
	if p.route != nil {
		e.dismiss(p)
	}
	if !p.faulted && e.pinned(p) {
		p.fate.delay(v, e.linkPatience()) // until it has ended, as it was told to
		e.timers.restless = true
		return
	}
	e.condemn(p, v)
}

// RepeatGivenUp calls Config.OnGivenUp, on this goroutine, for each rank that this one knows to
// have been given up. A rank that is about to fail does so first, so that it is not taken for the cause.
func (e *Engine) RepeatGivenUp() {
	e.lock()
	all := slices.Clone(e.verdicts.givenUp)
	e.unlock()
	if tell := e.cfg.OnGivenUp; tell != nil {
		for _, v := range all {
			tell(v.rank, v.incarnation, v.cause)
		}
	}
}

func (e *Engine) spread(v verdict) {
	if e.replay != nil && !e.closer.begun {
		return // each rank must see a death for itself, in its place among the replacements
	}
	e.verdicts.spread = append(e.verdicts.spread, v)
	for _, other := range e.peers.used {
		if other.contacted {
			e.tellDeath(other, &v)
		}
	}
}

func (e *Engine) condemn(p *peer, v verdict) {
	if e.replay != nil && !e.closer.begun {
		e.replay.died(p, v)
		return
	}
	err := v.explain(p)
	p.fate.failed, p.fate.proof = true, v.proof
	e.part(p, err)
	e.shutOut(p, v)

	e.verdicts.failed = append(e.verdicts.failed, p)
	for _, g := range e.comms.groups {
		if g.added {
			g.noteFailure(p)
		}
	}
	for _, o := range e.ops.all {
		if o.state == stateFree || o.comm == nil || o.comm.exempt || o.comm.rankOf(p.rank) == Undefined {
			continue
		}
		if o.rank == AnySource && !o.discards || o.comm.isCollective() {
			e.withdraw(o, err)
		}
	}
}

// shutOut has the rails hand back what was lent to a peer that has failed. They go on listening
// to one that may be alive, so that it can be dismissed, unless that would leave it a way into
// this rank's memory.
func (e *Engine) shutOut(p *peer, v verdict) {
	alive := p.fate.dismissal != nil && !v.proof
	if alive {
		// A stopped peer finds this when it wakes, even if every other rank has ended by then.
		e.sendDismissals(p)
		e.flush()
	}
	if alive && !p.route.CanShareMemory() {
		p.route.Abandon()
	} else {
		e.disconnect(p)
	}
	e.rails.ReportPeerFailed(p.rank, v.cause)
}

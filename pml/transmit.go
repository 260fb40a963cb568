package pml

import (
	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
)

// This file gets frames onto paths. Whoever sends one first writes its body to
// e.out. A frame takes its number only when a module accepts it, so a frame that
// is refused leaves no trace, and is put together again when there is room.

// A departure is a frame's header, apart from its body and its stamps.
type departure struct {
	kind  kind
	flags flags
	more  bool // see btl.Frame
	bulk  bool
}

// checks reports whether frames on a path carry checksums.
func (e *Engine) checks(path *bml.Path) bool {
	return e.cfg.Checksum == ChecksumAlways || !path.Intact() && e.cfg.Checksum == ChecksumAuto
}

// trusts reports whether a frame that a path has accepted is as good as arrived.
func (e *Engine) trusts(path *bml.Path) bool {
	return path.Delivery() == btl.Durable && !e.checks(path)
}

// emit offers a frame to a path, and reports whether it was accepted. The
// payload is lender's, or else garbage that nobody will touch again.
func (e *Engine) emit(p *peer, path *bml.Path, d departure, sequence uint32, payload []byte, lender *op) bool {
	h := header(e.out.header[:])
	h.putU64(0, leadingWord(d.kind, d.flags, path.Stamp(), sequence))
	h.putU64(8, p.counters())
	h = h[:headerSize[d.kind]]
	if e.checks(path) {
		if sum, known := e.out.early.of(h, lender, len(payload)); known {
			h = h.sealSum(sum)
		} else {
			h = h.seal(payload)
		}
	}
	f := &e.out.frame
	f.Header = h
	f.Payload = payload
	f.Token = 0
	f.More = d.more
	f.Bulk = d.bulk
	if lender != nil {
		f.Token = lender.token()
		lender.loans++ // first, since the loan may end before Send returns
	}
	result := path.Send(f)
	f.Payload = nil
	if lender != nil && result != btl.Borrowed {
		lender.loans--
	}
	if result == btl.Full {
		return false
	}
	p.in.reported = p.in.next
	if !p.contacted && d.kind != kindTrial {
		e.contact(p)
	}
	return true
}

// sendSequenced sends the next frame of the peer's sequence, if it can go now.
func (e *Engine) sendSequenced(p *peer, d departure, payload []byte, lender *op) bool {
	switch path := p.route.Best(); {
	case path == nil || path.Full() || p.headways.resting:
	case p.out.kept.len > 0 || !e.trusts(path):
		if e.sendKept(p, path, d, payload, lender) {
			return true
		}
	case e.emit(p, path, d, p.out.next, payload, lender):
		p.out.next++
		p.trusted = path
		return true
	}
	p.headways.frames.refused = len(payload) + 1
	return false
}

// maxControl is the most frames that wait for a peer: an answer to each of its
// announcements, and a withdrawal of each of this rank's.
const maxControl = 2 * maxAnnounced

// A controlQueue holds the sequenced frames that are not messages. They go
// before any message that is not yet numbered.
type controlQueue = ring[controlFrame]

type controlFrame struct {
	kind kind
	// news says that a close need not wait for it. All is news once a keeper has been sought.
	news    bool
	body    body
	payload []byte
}

// tell queues a control frame, and returns its body for the caller to fill.
func (e *Engine) tell(p *peer, k kind) *body { return e.tellWith(p, k, nil) }

func (e *Engine) tellWith(p *peer, k kind, payload []byte) *body {
	if p.gone != nil || p.goodbyeAt != 0 {
		return new(body)
	}
	e.schedule(p)
	f := p.control.push()
	*f = controlFrame{kind: k, news: k.isNews() || e.watch.on && e.watch.leaving, payload: payload}
	return &f.body
}

func (e *Engine) sendControl(p *peer) (all bool) {
	for p.control.len > 0 {
		f := p.control.at(0)
		*e.out.body() = f.body
		d := departure{kind: f.kind, more: true}
		if f.news {
			d.flags = flagAckNow
		}
		if !e.sendSequenced(p, d, f.payload, nil) {
			return false
		}
		if f.news {
			p.out.sentNews()
		}
		p.control.pop()
	}
	return true
}

// pump sends what is due to a peer, the most urgent first, for as long as its
// paths have room.
func (e *Engine) pump(p *peer) {
	if p.remote != nil {
		e.tendRemote(p)
	}
	if p.route == nil {
		return
	}
	if p.fate.dismissal != nil {
		e.sendDismissals(p)
		return
	}
	if p.gone == nil {
		e.startPulls(p)
		e.sendChunkAcks(p)
		if e.replay != nil {
			e.replay.tend(p)
		}
	}
	e.sendStatus(p)
	if p.gone != nil {
		return
	}
	if len(p.trials) > 0 {
		e.sendTrials(p)
	}
	if p.headways.resting {
		return
	}
	p.headways.frames.refused = 0
	if e.resend(p) && e.sendControl(p) {
		if p.remote.queued() {
			e.sendRemote(p)
		}
		e.sendBacklog(p)
	}
	e.sendChunks(p)
}

package pml

import (
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/match"
)

// A rendezvous moves a message only once its receive is known:
//
//	sender                         receiver
//	announce, perhaps with a region  →
//	                                 match; then get from the region, or else
//	                               ← accept
//	chunks                           →
//	                               ← done
//
// Instead of matching, the receiver may refuse. The sender gets exactly one done or refusal
// for each announcement that it does not retract, and until then its name for the send stands.

const (
	// maxPulls is the most transfers that move from one peer at a time.
	maxPulls = 64
	// maxMessage is the length of the longest message.
	maxMessage = 1 << 56
	// regionSize is the payload that offers a region: its key, and then the
	// name of the transport, padded with zeros.
	regionSize = len(btl.Key{}) + 32
)

// A region is a send's buffer as remote memory.
type region struct {
	memory    btl.Memory // where it is registered; nil at the receiver
	revocable bool
	offer     [regionSize]byte
}

func (r *region) key() btl.Key { return btl.Key(r.offer[:]) }

func (r *region) transport() []byte { return r.offer[len(btl.Key{}):] }

func (r *region) isOf(transport string) bool {
	name := r.transport()
	return string(name[:len(transport)]) == transport && (len(transport) == len(name) || name[len(transport)] == 0)
}

// pathIn returns the path of the transport that the sender chose, or nil.
func (r *region) pathIn(route *bml.Route) *bml.Path {
	for path := range route.MemoryPaths() {
		if r.isOf(path.Transport()) {
			return path
		}
	}
	return nil
}

// dropRegion lets go of the region of an op that is done. That may be inside a
// module's Poll, where no module may be called. So a registration is taken back
// when the due peers are pumped, which is still before the op is reported.
func (e *Engine) dropRegion(o *op) {
	r := o.region
	if r == nil {
		return
	}
	o.region = nil
	if r.memory != nil {
		e.stale = append(e.stale, r)
		e.schedule(o.peer)
		return
	}
	*r = region{}
	e.regions.put(r)
}

func (e *Engine) deregisterStale() {
	for _, r := range e.stale {
		r.memory.Deregister(r.key())
		*r = region{}
		e.regions.put(r)
	}
	e.stale = e.stale[:0]
}

// announce sends an announcement, whose envelope is already in e.out.
func (e *Engine) announce(p *peer, o *op, more bool) bool {
	if !e.mayAnnounce(p) {
		return false
	}
	if o.region == nil && len(o.buf) > p.limits.Pipeline {
		if path, key := p.route.Register(o.buf, btl.Readable); path != nil {
			r := e.regions.get()
			r.memory, r.revocable, o.extras().region = path.Memory(), path.Revocable(), r
			copy(r.offer[:], key[:])
			copy(r.transport(), path.Transport())
		}
	}
	var offer []byte
	if o.region != nil {
		offer = o.region.offer[:]
	}
	b := e.out.body()
	b.putU64(atSize, uint64(len(o.buf)))
	b.putU64(atAnnounced, uint64(o.index))
	// A long message is not held back: the wait would cost more than it saves.
	more = more && len(o.buf) <= p.limits.Pipeline
	if !e.sendSequenced(p, departure{kind: kindAnnounce, more: more}, offer, o) {
		return false
	}
	o.state = stateAnnounced
	p.countAnnouncement()
	return true
}

func (e *Engine) announcementArrived(p *peer, h header, offer []byte) {
	size, send := h.u64(atSize), h.u32(atAnnounced)
	if size > maxMessage || len(offer) != 0 && len(offer) != regionSize {
		e.fault(p, "it announced an impossible message")
		return
	}
	c, key := e.envelope(p, h)
	if c == nil {
		return
	}
	if e.recorder != nil {
		e.traceArrived(p, c, key.Tag(), size)
	}
	if o := e.takePosted(c, key); o != nil && o.kind == opRecv {
		o.describe(p, key.Tag(), int(size), h.u32(atSignature))
		o.bind()
		e.accept(p, o, send, offer)
	} else {
		entry := match.Entry{Key: key, Size: size, ID: send, Signature: h.u32(atSignature), Flags: entryAnnounced}
		e.keepUnexpected(p, c, &entry, offer, o)
	}
	if p.account.spend(0) {
		e.reviewCredit(p) // perhaps it was announced for want of credit
		if size <= uint64(p.limits.Pipeline) && p.account.unspent() < costOf(int(size)) {
			e.logLimit(p)
		}
	}
}

// accept queues a receive that has matched an announcement.
func (e *Engine) accept(p *peer, o *op, send uint32, offer []byte) {
	o.remote = send
	if len(o.buf) == 0 {
		e.received(p, o)
		return
	}
	if len(offer) > 0 {
		o.extras().region = e.regions.get()
		copy(o.region.offer[:], offer)
	}
	o.state = stateMatched
	p.matched.push(o)
	e.schedule(p)
}

// startPulls starts to move the messages that have been matched.
func (e *Engine) startPulls(p *peer) {
	for o := p.matched.head; o != nil && len(p.pulls) < maxPulls; o = p.matched.head {
		p.matched.remove(o)
		t := e.pulls.get()
		t.reset(o)
		o.state = statePulling
		o.pull = t
		p.pulls = append(p.pulls, t)
		if !e.get(p, o) {
			e.askForChunks(p, o)
		}
	}
}

// get starts a pull by remote memory, if the sender's offer can be taken up.
func (e *Engine) get(p *peer, o *op) bool {
	if o.region == nil {
		return false
	}
	path := o.region.pathIn(p.route)
	if path == nil {
		return false
	}
	t, size := o.pull, len(o.buf)
	t.getting = path
	path.CopyStarted(size, e.sched.Now())
	o.loans++
	if err := path.Memory().Get(p.rank, o.buf, o.region.key(), 0, o.token()); err != nil {
		o.loans--
		path.CopyEnded(size)
		t.getting = nil
		if btl.ScopeOf(err) != btl.ScopeOperation {
			path.Reset(err)
		}
		return false
	}
	return true
}

// getEnded finishes a pull by remote memory, or falls back to chunks.
func (e *Engine) getEnded(o *op, err error) {
	o.pull.getting.CopyEnded(len(o.buf))
	o.pull.getting = nil
	if err != nil {
		e.askForChunks(o.peer, o)
		return
	}
	e.stats.RemoteReads++
	e.received(o.peer, o)
}

func (e *Engine) askForChunks(p *peer, o *op) {
	b := e.tell(p, kindAccept)
	b.putU32(atSend, o.remote)
	b.putU64(atHandle, uint64(o.token()))
	b.putU64(atWanted, uint64(len(o.buf)))
}

// received completes a rendezvous at the receiver.
func (e *Engine) received(p *peer, o *op) {
	e.tell(p, kindDone).putU32(atSend, o.remote)
	e.dropPull(p, o)
	e.waiters.bulk++
	e.end(o)
}

func (e *Engine) dropPull(p *peer, o *op) {
	t := o.pull
	if t == nil {
		return
	}
	if t.getting != nil {
		t.getting.CopyEnded(len(o.buf))
	}
	p.pulls = slices.DeleteFunc(p.pulls, func(other *pull) bool { return other == t })
	o.pull, t.op = nil, nil
	e.pulls.put(t)
}

var errNeverReceived = fmt.Errorf("%w: the receiver has freed the communicator", ErrInvalid)

// answerArrived takes the receiver's answer to an announcement.
func (e *Engine) answerArrived(p *peer, k kind, h header) {
	o := e.sendNamed(h.u32(atSend))
	if o == nil || o.peer != p || o.state != stateAnnounced && (o.state != statePushing || k != kindDone) {
		e.fault(p, "it answered an announcement that was never made")
		return
	}
	if k == kindAccept {
		e.startPush(p, o, h)
		return
	}
	p.announced--
	if p.backlog.head != nil {
		e.schedule(p)
	}
	if k == kindDone {
		e.dropPush(p, o, true)
		e.waiters.bulk++
		e.end(o)
		return
	}
	switch reason := h.u32(atReason); {
	case o.withdrawal != nil:
		e.fail(o, o.withdrawal)
	case reason == refusedRevoked:
		e.revoke(o.comm.group)
		e.fail(o, ErrRevoked)
	case reason == refusedClosed:
		e.fail(o, closedError(p))
	case reason == refusedRemoved:
		e.fail(o, errNeverReceived)
	default:
		e.fault(p, "it refused a message for no reason")
		e.fail(o, errors.Join(ErrPeerFailed, errors.New("it refused the message for no reason")))
	}
}

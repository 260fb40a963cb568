package ofi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/stage"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// This file moves a long transfer by RMA, straight between the two programs' buffers:
//
//	Get   read the pieces, and then the region's seal
//	Put   ask for a grant, unless the path has one, and write the pieces
//
// The only way to take a buffer back from a provider is to close the endpoint that has it. So
// these operations have an endpoint to themselves, which nobody sends to and whose address nobody
// needs. Closing it is the fence, and costs the other paths only the pieces that they had posted.

const (
	// minDirect is the shortest transfer that goes directly. Copying a shorter one costs less
	// than finding its registration and reading its seal.
	minDirect = maxPayload + 1
	// maxPiece is the longest operation, and maxPieces the most that a path has posted. That is
	// enough for 400 Gb/s with a round trip of 700 µs. The tcp provider is slower with longer pieces.
	maxPiece, maxPieces = 384 << 10, 96
	// shunFor is how long a path does without RMA once that has stalled.
	shunFor = time.Minute
)

var (
	errFenced   = errors.New("its endpoint was closed for the sake of another path")
	errUnfenced = errors.New("the provider would not close an endpoint")
)

// An rma is a rail's means of moving bytes directly.
type rma struct {
	reads, writes, ordered bool
	pieceLimit             int
	capacity               int // the most operations of all paths

	endpoint *fabric.Endpoint // nil until it is needed, and after a fence
	opened   uint64           // how often it has been
	// operations lends each operation its context, and a place to read a seal into.
	operations *stage.Pool[operation]
	active     []*path // with transfers that go directly
}

// An operation is a read or a write that the provider has. It is zero if there is none.
type operation struct {
	path     *path
	transfer *transfer
	start    int // in the transfer
	seal     bool
}

type operationSlot = stage.Slot[operation]

// direct is a path's share of an rma.
type direct struct {
	waiting queue // with operations yet to be posted
	posted  watchdog[*operationSlot]
	retry   backoff
	grants  map[wire.RegionID]wire.Grant
}

func (d *direct) busy() bool { return d.waiting.len() > 0 || d.posted.len() > 0 }

// chooseWay has a new transfer go directly, if it can.
func (m *module) chooseWay(p *path, t *transfer, key btl.Key) {
	if len(t.buf) < minDirect || !m.rma.reads || p.salt == 0 || time.Now().Before(p.shunsUntil) {
		return
	}
	if !t.writes {
		h, ok := wire.HandleOf(key, p.salt)
		if ok && t.within(h.Size) && h.Seal < maxSeals {
			t.seal = h.Seal
			m.goDirectly(t, h.Remote)
		}
		return
	}
	switch g, ok := p.direct.grants[t.region]; {
	case !m.rma.writes:
	case !ok:
		t.way = needsGrant
	case t.within(g.Size):
		m.goDirectly(t, g.Remote)
	}
}

// maxGrants is the most that a path remembers.
const maxGrants = 256

// granted takes the owner's grant for a Put.
func (m *module) granted(p *path, t *transfer, g wire.Grant) {
	if p.direct.grants == nil || len(p.direct.grants) == maxGrants {
		p.direct.grants = make(map[wire.RegionID]wire.Grant)
	}
	p.direct.grants[t.region] = g
	m.goDirectly(t, g.Remote)
}

// goDirectly leaves the transfer to requests if the provider will not have its buffer.
func (m *module) goDirectly(t *transfer, remote wire.Remote) {
	access := fabric.ReadInto
	if t.writes {
		access = fabric.WriteFrom
	}
	var err error
	if t.local, err = m.cache.Get(t.buf, access); err != nil {
		m.warnOfStaging(err)
		return
	}
	t.way, t.remote = directly, remote
}

// warnOfStaging says, once, why long transfers are slower than they could be.
func (m *module) warnOfStaging(why error) {
	if !m.warned {
		m.warned = true
		m.logger.Warn("the provider has refused memory or an endpoint, so a long transfer is copied; is `ulimit -l` too low?", "rail", m.info.Rail, "reason", why)
	}
}

// activate has Poll serve a path's direct transfers, and the ticks watch them.
func (m *module) activate(p *path) {
	if !p.isActive {
		p.isActive, m.rma.active = true, append(m.rma.active, p)
	}
	m.watch(p)
	m.alarm.stir()
}

// rmaAddress returns the peer's address at the endpoint for RMA, which it opens if need be.
func (m *module) rmaAddress(p *path) (_ fabric.Address, err error) {
	r := &m.rma
	if !r.reads {
		return 0, errUnfenced
	}
	if r.endpoint == nil {
		if r.endpoint, err = m.endpoint.OpenInitiator(); err != nil {
			return 0, err
		}
		r.opened++
	}
	if p.insertedIn != r.opened {
		if p.rmaAddress, err = r.endpoint.Insert(p.name); err != nil {
			return 0, err
		}
		p.insertedIn = r.opened
	}
	return p.rmaAddress, nil
}

// postPieces posts as many operations as the path has room for. It may fail the path.
func (m *module) postPieces(p *path) {
	d := &p.direct
	// Each path has its share, or the first would take every place that came free.
	share := min(maxPieces, max(m.rma.capacity/len(m.rma.active), 1))
	for d.waiting.len() > 0 && d.posted.len() < share && p.state == established && d.retry.expire() {
		t := d.waiting.first()
		if t.failure == nil {
			switch err := m.postNext(p, t); {
			case errors.Is(err, fabric.ErrAgain):
				d.retry.refused()
				return
			case scopeOf(err) == btl.ScopeModule:
				m.failModule(err)
				return
			case err != nil:
				t.failure, t.unstarted = err, t.started == 0
			default:
				d.retry.accepted()
			}
		}
		if t.failure != nil || t.started == len(t.buf) {
			m.settle(p, d.waiting.pop())
		}
	}
}

// postNext posts a transfer's next piece, or else the read of its seal. Where reads are ordered,
// the seal is read with the last piece.
func (m *module) postNext(p *path, t *transfer) error {
	to, err := m.rmaAddress(p)
	if err != nil {
		m.warnOfStaging(err)
		return err
	}
	s, err := m.rma.operations.Get()
	if err != nil {
		return fabric.ErrAgain // one will come back
	}
	var room [2]fabric.Part
	parts, length := room[:0], m.rma.pieceLength(len(t.buf)-t.started)
	if length > 0 {
		parts = append(parts, fabric.Part{
			Bytes: t.buf[t.started:][:length], Descriptor: t.local.Registration().Descriptor(),
			Address: t.remote.Address + uint64(t.offset) + uint64(t.started), Key: t.remote.Key,
		})
	}
	seal := !t.writes && (length == 0 || m.rma.ordered && t.started+length == len(t.buf))
	if seal {
		s.Bytes = s.Bytes[:sealSize]
		parts = append(parts, fabric.Part{Bytes: s.Bytes, Descriptor: s.Descriptor, Address: p.seals.Address + uint64(t.seal)*sealSize, Key: p.seals.Key})
	}
	if t.writes {
		err = m.rma.endpoint.Write(to, s.Context, parts)
	} else {
		err = m.rma.endpoint.Read(to, s.Context, parts)
	}
	if err != nil {
		m.rma.operations.Put(s)
		return err
	}
	s.Use = operation{path: p, transfer: t, start: t.started, seal: seal}
	p.direct.posted.add(s)
	t.started += length
	t.sealing = seal
	t.holds++
	return nil
}

// pieceLength cuts what is left of a transfer evenly. The tcp provider would copy a short last
// piece out of the region itself, and fault if that had been unmapped since.
func (r *rma) pieceLength(left int) int { return left / max((left+r.pieceLimit-1)/r.pieceLimit, 1) }

// pollRMA reads the completions of direct transfers, and posts what they have made room for.
func (m *module) pollRMA() (worked bool) {
	if e := m.rma.endpoint; e != nil {
		completions, err := e.Completions()
		if err != nil {
			m.failModule(err)
			return true
		}
		for i := 0; i < len(completions) && m.rma.endpoint == e; i++ {
			m.moved(&completions[i])
		}
		worked = len(completions) > 0
		if worked {
			m.alarm.stir()
		}
	}
	// Failing a path adds none to the list, since all that the fence touches are in it.
	kept := m.rma.active[:0]
	for _, p := range m.rma.active {
		m.postPieces(p)
		p.isActive = p.direct.busy()
		if p.isActive {
			kept = append(kept, p)
		}
	}
	m.rma.active = kept
	return worked
}

// moved takes the completion of an operation.
func (m *module) moved(c *fabric.Completion) {
	s := m.rma.operations.Find(c.Context)
	switch {
	case c.Err != nil && scopeOf(c.Err) == btl.ScopeModule:
		m.failModule(c.Err)
		return
	case s == nil || s.Use.transfer == nil:
		m.logger.Debug("an error of no known operation", "reason", c.Err)
		return
	}
	p, t := s.Use.path, s.Use.transfer
	switch {
	case c.Err != nil:
		t.failure = c.Err
	case s.Use.seal && binary.NativeEndian.Uint64(s.Bytes) != t.region.Seal():
		t.err = t.refused(p, verdictError(wire.Stale))
	}
	p.direct.posted.remove(s)
	m.rma.operations.Put(s)
	m.settle(p, t)
}

// settle ends one hold on a direct transfer. With the last, it ends the transfer or queues what is
// left of it.
func (m *module) settle(p *path, t *transfer) {
	switch {
	case t.holds > 1 || t.err != nil:
	case t.failure != nil && t.writes && !t.unstarted:
		// Its bytes may yet land, on top of any that were sent after them.
		delete(p.direct.grants, t.region)
		t.err = t.refused(p, t.failure)
	case t.failure != nil:
		// The provider cannot say whether the key was stale or its connection broke. The owner can.
		m.logger.Debug("a transfer goes as messages", "peer", p.rank(), "reason", t.failure)
		t.way, t.started = byRequests, 0
		m.enlist(p, t)
	case !t.writes && !t.sealing:
		p.direct.waiting.push(t)
	default:
		m.counts.direct += uint64(len(t.buf))
	}
	m.release(t, nil)
}

// fence takes back every buffer that the provider has, and ends a path's direct transfers. The
// Gets of other paths go on from the first piece that they had not completed.
func (m *module) fence(ended *path, why error) {
	if ended.direct.posted.len() > 0 {
		m.closeRMA()
		for _, p := range m.rma.active {
			for p.direct.posted.len() > 0 {
				m.recall(p.direct.posted.posted[0], p == ended, why)
			}
		}
	}
	for q := &ended.direct.waiting; q.len() > 0; {
		m.release(q.pop(), why)
	}
	ended.direct = direct{}
}

// recall undoes an operation whose endpoint has been closed.
func (m *module) recall(s *operationSlot, ended bool, why error) {
	p, t := s.Use.path, s.Use.transfer
	t.started, t.sealing = min(t.started, s.Use.start), false
	p.direct.posted.remove(s)
	m.rma.operations.Put(s)
	switch {
	case ended:
		m.release(t, why)
		return
	case t.writes:
		t.failure = errFenced
	}
	m.settle(p, t)
}

func (m *module) closeRMA() {
	if m.rma.endpoint == nil {
		return
	}
	if err := m.rma.endpoint.Close(nil); err != nil {
		m.rma.reads, m.warned = false, true
		m.logger.Warn("libfabric would not close an endpoint, so long transfers are copied from now on", "rail", m.info.Rail, "reason", err)
	}
	m.rma.endpoint = nil
}

// describe says how long transfers move.
func (r *rma) describe() string {
	way := func(directly bool) string {
		if directly {
			return "direct"
		}
		return "staged"
	}
	return fmt.Sprintf("long reads are %s, and long writes are %s", way(r.reads), way(r.writes))
}

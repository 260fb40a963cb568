package ofi

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// This file is the caller's side of remote memory. A transfer moves in pieces of
// up to one slot. Up to maxPayload it is requests and their answers, which take one
// round trip, like RMA. A longer one asks the owner for a grant, and then moves by
// RMA, between the region and the staging buffers, if the provider's is safe.
//
// A software provider goes on writing into a region whose registration has been
// closed, so there a long Put is requests too, and the owner does the writing. It
// may go on reading too, so a long Get ends by asking the owner for its last byte
// again, which shows that the region was there throughout.

// maxRequests is the most requests that a path may have unanswered.
const maxRequests = 128

// A transfer is a Get or a Put. It ends when nothing holds it: neither the queue
// of its path, nor a request, nor an RMA operation.
type transfer struct {
	buf    []byte
	region wire.RegionID
	offset int64
	token  btl.Token
	writes bool

	way     way
	remote  fabric.Remote // if it goes by RMA
	started int           // bytes of buf for which a piece has been made
	holds   int
	err     error
}

type way uint8

const (
	byRequests way = iota
	needsGrant
	byRMA
)

// A piece is a part of a transfer that is on its way.
type piece struct {
	transfer      *transfer
	start, length int
}

func (c piece) bytes() []byte { return c.transfer.buf[c.start:][:c.length] }

// transfers holds what a path is moving.
type transfers struct {
	waiting  queue   // with pieces yet to be made
	requests []piece // by tag; without a transfer if the tag is free
	freeTags []uint8
	moving   []*slot // by RMA
}

// A queue holds transfers, first in, first out.
type queue struct {
	items []*transfer
	head  int
}

func (q *queue) len() int         { return len(q.items) - q.head }
func (q *queue) first() *transfer { return q.items[q.head] }

func (q *queue) push(t *transfer) {
	t.holds++
	q.items = append(q.items, t)
}

// pop passes the queue's hold to the caller.
func (q *queue) pop() *transfer {
	t := q.first()
	q.head++
	if q.head >= q.len() {
		q.items, q.head = slices.Delete(q.items, 0, q.head), 0
	}
	return t
}

var (
	errAnswer   = errors.New("it gave an impossible answer")
	verdictText = map[wire.Verdict]string{
		wire.Stale:       "the key is stale: the peer has no such region",
		wire.OutOfBounds: "the range is out of the region's bounds",
		wire.Forbidden:   "the region does not allow this access",
	}
)

func (t *transfer) refused(p *path, why error) error {
	name := "get"
	if t.writes {
		name = "put"
	}
	return refusal(fmt.Errorf("%s of %d bytes at offset %d of a region of rank %d: %w", name, len(t.buf), t.offset, p.rank(), why))
}

func (m *module) Get(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.begin(rank, transfer{buf: buf, region: wire.RegionID(key[:]), offset: offset, token: token})
}

func (m *module) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.begin(rank, transfer{buf: buf, region: wire.RegionID(key[:]), offset: offset, token: token, writes: true})
}

var errDial = errors.New("the provider would not dial the peer")

func (m *module) begin(rank int, wanted transfer) error {
	p, err := m.usable(rank)
	if err != nil {
		return err
	}
	if p.state == closed {
		return errDial
	}
	var t *transfer
	if n := len(m.spare) - 1; n >= 0 {
		t, m.spare = m.spare[n], m.spare[:n]
	} else {
		t = new(transfer)
	}
	*t = wanted
	if len(t.buf) > maxPayload && (t.writes && m.rmaWrites || !t.writes && m.rmaReads) {
		t.way = needsGrant
	}
	p.transfers.waiting.push(t)
	// Behind an unanswered request it waits for the next Poll, to share a
	// message with those that follow it.
	if x := &p.transfers; len(x.freeTags) < len(x.requests) {
		m.schedule(p)
		return nil
	}
	m.advance(p)
	m.dispatch(p)
	return nil
}

// release ends one hold on a transfer, and with the last hands it back.
func (m *module) release(t *transfer, err error) {
	if t.err == nil {
		t.err = err
	}
	t.holds--
	if t.holds > 0 {
		return
	}
	if t.way == byRMA {
		m.endpoint.Release(t.remote)
	}
	token, err := t.token, t.err
	*t = (transfer{})
	if len(m.spare) < 4*maxRequests {
		m.spare = append(m.spare, t)
	}
	m.sink.Done(token, err)
}

// advance starts as many pieces as the path has room for.
func (m *module) advance(p *path) {
	for q := &p.transfers.waiting; q.len() > 0; {
		t := q.first()
		c := piece{t, t.started, min(len(t.buf)-t.started, m.info.MaxPayload)}
		if t.way == byRMA {
			c.length = min(len(t.buf)-t.started, m.rmaPiece)
		}
		switch {
		case t.err != nil:
		case t.way == byRMA && !m.move(p, c), t.way != byRMA && !m.request(p, c):
			return
		case t.way != needsGrant:
			t.started += c.length
			if t.started < len(t.buf) {
				continue
			}
		}
		m.release(q.pop(), nil)
	}
}

// request gathers a request for a piece or for a grant, if there is room.
func (m *module) request(p *path, c piece) bool {
	x, t := &p.transfers, c.transfer
	q := wire.Request{
		Verb: wire.Load, Region: t.region, Offset: uint64(t.offset), Size: uint64(len(t.buf)),
		Start: uint64(c.start), Length: uint32(c.length),
	}
	var payload []byte
	switch {
	case t.way == needsGrant && t.writes:
		q.Verb = wire.GrantWrite
	case t.way == needsGrant:
		q.Verb = wire.GrantRead
	case t.writes:
		q.Verb, payload = wire.Store, c.bytes()
	}
	if len(x.requests)-len(x.freeTags) == maxRequests || !m.reserve(p, wire.RequestSize+len(payload)) {
		return false
	}
	if n := len(x.freeTags) - 1; n >= 0 {
		q.Tag, x.freeTags = x.freeTags[n], x.freeTags[:n]
		x.requests[q.Tag] = c
	} else {
		q.Tag, x.requests = uint8(len(x.requests)), append(x.requests, c)
	}
	t.holds++
	header := q.Encode()
	p.record(wire.Question, header[:], payload)
	return true
}

// answered takes the answer to a request.
func (m *module) answered(p *path, header, payload []byte) error {
	x := &p.transfers
	a, err := wire.DecodeAnswer(header)
	if err != nil || int(a.Tag) >= len(x.requests) || x.requests[a.Tag].transfer == nil {
		return errAnswer
	}
	c := x.requests[a.Tag]
	t := c.transfer
	switch text := verdictText[a.Verdict]; {
	case text != "":
		err = t.refused(p, errors.New(text))
	case t.way == needsGrant:
		t.way = byRequests
		if remote, err := m.endpoint.Import(payload); a.Verdict == wire.Allowed && err == nil {
			t.way, t.remote = byRMA, remote
		}
		x.waiting.push(t)
	case a.Verdict != wire.Allowed || !t.writes && len(payload) != c.length:
		return errAnswer
	case !t.writes:
		copy(c.bytes(), payload)
	}
	x.requests[a.Tag], x.freeTags = piece{}, append(x.freeTags, a.Tag)
	m.release(t, err)
	return nil
}

// move starts a piece by RMA, and reports whether it has been dealt with.
func (m *module) move(p *path, c piece) bool {
	if !p.hasRoom() {
		return false
	}
	s := m.take(p)
	if s == nil {
		return false
	}
	t, role := c.transfer, reading
	var err error
	s.Bytes = s.Bytes[:c.length]
	if t.writes {
		copy(s.Bytes, c.bytes())
		role, err = writing, m.endpoint.Write(p.address, &s.Buffer, t.remote, t.offset+int64(c.start))
	} else {
		err = m.endpoint.Read(p.address, &s.Buffer, t.remote, t.offset+int64(c.start))
	}
	if err == nil {
		s.Use = use{role: role, path: p, epoch: p.epoch, piece: c}
		p.transfers.moving = append(p.transfers.moving, s)
		p.outbox.posted++
		p.outbox.stalledAt = time.Time{}
		t.holds++
		return true
	}
	m.pool.Put(s)
	switch {
	case errors.Is(err, fabric.ErrAgain):
		m.stall(p)
	case scopeOf(err) == btl.ScopeOperation:
		t.err = t.refused(p, err)
		return true
	default:
		m.fail(p, err)
	}
	return false
}

// moved takes the completion of a piece that went by RMA.
func (m *module) moved(p *path, s *slot, err error) {
	c, x := s.Use.piece, &p.transfers
	switch {
	case err != nil && scopeOf(err) != btl.ScopeOperation:
		m.fail(p, err)
		return
	case err != nil:
		err = c.transfer.refused(p, err)
	case s.Use.role == reading:
		copy(c.bytes(), s.Bytes)
	}
	i := slices.Index(x.moving, s)
	x.moving = slices.Delete(x.moving, i, i+1)
	if t := c.transfer; t.holds == 1 && !t.writes && t.err == nil && err == nil {
		m.endpoint.Release(t.remote)
		t.way, t.started = byRequests, len(t.buf)-1
		x.waiting.push(t)
	}
	m.release(c.transfer, err)
}

// abandonTransfers is the fence. The provider has only staging buffers, so every
// lent one can be handed back at once.
func (m *module) abandonTransfers(p *path, why error) {
	x := p.transfers
	p.transfers = transfers{}
	for x.waiting.len() > 0 {
		m.release(x.waiting.pop(), why)
	}
	for _, c := range x.requests {
		if c.transfer != nil {
			m.release(c.transfer, why)
		}
	}
	for _, s := range x.moving {
		m.release(s.Use.piece.transfer, why)
		s.Use.piece = piece{}
	}
}

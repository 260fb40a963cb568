package ofi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// This file is the caller's side of remote memory. A transfer that does not go directly is staged:
// it moves in pieces of up to one message, as requests and their answers. That takes one round
// trip, like RMA, and the owner does the reading and the writing.

// maxRequests is the most requests that a path may have unanswered.
const maxRequests = 128

// A transfer is a Get or a Put. It ends when nothing holds it: neither a queue
// of its path, nor a request, nor an operation.
type transfer struct {
	buf    []byte
	region wire.RegionID
	offset int64
	token  btl.Token
	writes bool

	way     way
	started int // bytes of buf for which a piece has been made
	holds   int
	err     error

	// These are for one that goes directly.
	remote    wire.Remote
	local     hold
	seal      uint16 // the region's place in its owner's table
	sealing   bool   // the read of that has been posted
	failure   error  // the provider's, after which no more is posted
	unstarted bool   // it came before any piece
}

// within reports whether the transfer lies in a region of the given size.
func (t *transfer) within(size uint64) bool {
	return uint64(t.offset) <= size && uint64(len(t.buf)) <= size-uint64(t.offset)
}

type way uint8

const (
	byRequests way = iota
	needsGrant
	directly
)

// A piece is a part of a transfer that is on its way.
type piece struct {
	transfer      *transfer
	start, length int
}

func (c piece) bytes() []byte { return c.transfer.buf[c.start:][:c.length] }

// transfers holds what a path is moving by requests.
type transfers struct {
	waiting  queue   // with pieces yet to be made
	requests []piece // by tag; without a transfer if the tag is free
	freeTags []uint8
}

func (x *transfers) unanswered() int { return len(x.requests) - len(x.freeTags) }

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

func verdictError(v wire.Verdict) error { return errors.New(verdictText[v]) }

func (t *transfer) refused(p *path, why error) error {
	name := "get"
	if t.writes {
		name = "put"
	}
	return refusal(fmt.Errorf("%s of %d bytes at offset %d of a region of rank %d: %w", name, len(t.buf), t.offset, p.rank(), why))
}

func (m *module) Get(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.begin(rank, key, transfer{buf: buf, region: wire.ID(key), offset: offset, token: token})
}

func (m *module) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.begin(rank, key, transfer{buf: buf, region: wire.ID(key), offset: offset, token: token, writes: true})
}

var errDial = errors.New("the provider would not dial the peer")

func (m *module) begin(rank int, key btl.Key, wanted transfer) error {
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
	m.chooseWay(p, t, key)
	if t.way == directly {
		m.enlist(p, t)
		m.postPieces(p)
		return nil
	}
	p.transfers.waiting.push(t)
	// Behind an unanswered request it waits for the next Poll, to share a
	// message with those that follow it.
	if p.transfers.unanswered() > 0 {
		m.schedule(p)
		return nil
	}
	m.advance(p)
	m.dispatch(p)
	return nil
}

// enlist queues a transfer for the way that it is to go, and has Poll see to it.
func (m *module) enlist(p *path, t *transfer) {
	if t.way == directly {
		p.direct.waiting.push(t)
		m.activate(p)
		return
	}
	p.transfers.waiting.push(t)
	m.schedule(p)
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
	m.letGo(t.local)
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
		switch {
		case t.err != nil:
		case !m.request(p, c):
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
	case t.way == needsGrant:
		q.Verb = wire.AskGrant
	case t.writes:
		q.Verb, payload = wire.Store, c.bytes()
	}
	if x.unanswered() == maxRequests || !m.reserve(p, wire.RequestSize+len(payload)) {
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
	switch {
	case verdictText[a.Verdict] != "":
		err = t.refused(p, verdictError(a.Verdict))
	case t.way == needsGrant:
		t.way = byRequests
		if g, err := wire.DecodeGrant(payload); a.Verdict == wire.Allowed && err == nil {
			m.granted(p, t, g)
		}
		m.enlist(p, t)
	case a.Verdict != wire.Allowed || !t.writes && len(payload) != c.length || t.writes && len(payload) != 0:
		return errAnswer
	default:
		copy(c.bytes(), payload) // that of a Store is empty
		m.counts.staged += uint64(c.length)
	}
	x.requests[a.Tag], x.freeTags = piece{}, append(x.freeTags, a.Tag)
	m.release(t, err)
	return nil
}

// abandonTransfers ends those that go by requests. The provider has only staging buffers for
// them, so every lent one can be handed back at once.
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
}

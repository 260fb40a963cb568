package reference

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/btl"
)

const (
	maxPayload  = 8 << 10
	borrowFrom  = 1 << 10 // the shortest payload that is borrowed
	pathFrames  = 32      // the room on a path
	tapeLength  = 256     // how much of a frame Tap sees
	lossPercent = 5       // of a best-effort network, and as many are repeated
)

type module struct {
	btl.Base
	n    *network
	cfg  *btl.Config
	rail int
	id   uint32
	sink btl.Sink

	work, stop chan struct{}
	worker     sync.WaitGroup

	// Under n.mu.
	paths    map[int]*path
	inbox    []*parcel
	notices  []func() // calls to the sink that wait for Poll
	regions  map[btl.Key]region
	accesses []chan struct{} // to mapped regions; each is closed when it ends
	armed    bool
	closed   bool
}

type path struct {
	from, to    *module
	incarnation uint32
	open, full  bool
	queued      int
	held        []*parcel // back for Flush
}

// A parcel is a frame in its receiver's inbox.
type parcel struct {
	path            *path
	header, payload []byte
	token           btl.Token
	lent, bulk      bool
	placed          int
}

func (m *module) Info() btl.Info {
	info := btl.Info{
		Rail: fmt.Sprint(m.rail), Delivery: m.n.Delivery, Intact: true, SharesMemory: !m.n.Private, Revocable: true, Polled: !m.n.EventDriven,
	}
	if !m.n.MemoryOnly {
		info.MaxPayload = maxPayload
	}
	return info
}

func (m *module) Card() []byte { return binary.LittleEndian.AppendUint32(nil, m.id) }

func (m *module) Start(s btl.Sink) {
	m.n.mu.Lock()
	m.sink = s
	m.n.mu.Unlock()
	if !m.n.EventDriven {
		return
	}
	m.worker.Go(func() {
		for {
			select {
			case <-m.work:
				for m.Poll() {
					continue
				}
			case <-m.stop:
				return
			}
		}
	})
}

func (m *module) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	for i, p := range peers {
		to, err := m.n.find(p.Cards[min(m.rail, len(p.Cards)-1)])
		switch {
		case err != nil:
		case to.cfg.Rank != p.Rank:
			err = errors.New("the card of another rank")
		case p.Node != m.cfg.Node:
			err = errors.New("on another node")
		case m.n.OwnRankOnly && p.Rank != m.cfg.Rank:
			err = errors.New("another rank")
		default:
			m.paths[p.Rank] = &path{from: m, to: to, incarnation: p.Incarnation}
		}
		reach.Set(i, err)
	}
	return reach
}

func (m *module) RemovePeer(rank int) {
	m.Reset(rank)
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	delete(m.paths, rank)
}

// admits returns why m refuses another module, or nil.
func (m *module) admits(from *module) error {
	switch p := m.paths[from.cfg.Rank]; {
	case from.cfg.Key != m.cfg.Key:
		return errors.New("the wrong key")
	case p == nil || p.incarnation != from.cfg.Incarnation:
		return errors.New("an unknown peer")
	}
	return nil
}

func (m *module) Send(rank int, f *btl.Frame) (btl.Result, error) {
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	p := m.paths[rank]
	if p.to.closed {
		return 0, errors.New("the peer has closed")
	}
	if err := p.to.admits(m); err != nil {
		p.to.notify(func() { p.to.sink.Refused(err) })
		return 0, err
	}
	if !p.open {
		p.open = true
		m.notify(func() { m.sink.Room(rank) })
		return btl.Full, nil
	}
	p.full = p.queued >= pathFrames
	if p.full {
		return btl.Full, nil
	}

	m.n.wire = slices.Concat(f.Header, f.Payload[:min(len(f.Payload), tapeLength)])
	copies := 1
	if luck := m.n.chance.IntN(100); m.n.Delivery == btl.BestEffort && luck < 2*lossPercent {
		copies = 2 * (luck % 2)
	}
	lent := copies == 1 && len(f.Payload) >= borrowFrom
	for range copies {
		x := &parcel{path: p, header: bytes.Clone(f.Header), payload: f.Payload, token: f.Token, lent: lent, bulk: f.Bulk}
		if !lent {
			x.payload = bytes.Clone(f.Payload)
		}
		p.queued++
		p.held = append(p.held, x)
	}
	if !f.More {
		p.release()
	}
	if lent {
		return btl.Borrowed, nil
	}
	return btl.Copied, nil
}

func (m *module) Flush() {
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	for _, p := range m.paths {
		p.release()
	}
}

// release puts the parcels that were held back in their receiver's inbox.
func (p *path) release() {
	if len(p.held) > 0 {
		p.to.inbox, p.held = append(p.to.inbox, p.held...), nil
		p.to.ring()
	}
}

func (m *module) notify(call func()) {
	if !m.closed && m.sink != nil {
		m.notices = append(m.notices, call)
		m.ring()
	}
}

func (m *module) ring() {
	if m.armed {
		m.armed = false
		m.sink.Wake()
	}
	select {
	case m.work <- struct{}{}:
	default:
	}
}

// own makes the payload the parcel's own, and hands back the loan.
func (x *parcel) own() {
	if from := x.path.from; x.lent {
		x.payload, x.lent = bytes.Clone(x.payload), false
		from.notify(func() { from.sink.Done(x.token, nil) })
	}
}

// leave accounts for a parcel that has left the inbox.
func (x *parcel) leave() {
	x.own()
	p := x.path
	p.queued--
	if p.full {
		p.full = false
		p.from.notify(func() { p.from.sink.Room(p.to.cfg.Rank) })
	}
}

func (m *module) Poll() bool {
	m.n.mu.Lock()
	m.armed = false
	calls := m.notices
	m.notices = nil
	if len(m.inbox) > 0 {
		calls = append(calls, m.receive())
	}
	m.n.mu.Unlock()
	for _, call := range calls {
		call()
	}
	return len(calls) > 0
}

// receive returns the calls that hand up the first parcel, or half of it.
func (m *module) receive() func() {
	x := m.inbox[0]
	x.own()
	rank, size := x.path.from.cfg.Rank, len(x.payload)
	admitted := m.admits(x.path.from) == nil
	whole := !x.bulk || m.n.EventDriven || size < 2
	start, end := x.placed, size
	if admitted && !whole && start == 0 {
		end = size / 2
	} else {
		m.inbox = m.inbox[1:]
		x.leave()
	}
	x.placed = end
	return func() {
		switch {
		case !admitted:
		case whole:
			m.sink.Frame(rank, x.header, x.payload)
		default:
			if buf := m.sink.Place(rank, x.header, size); buf != nil {
				copy(buf[start:end], x.payload[start:end])
			}
			if end == size {
				m.sink.Placed(rank, x.header, size)
			} else {
				m.sink.Placing(rank, x.header, size, end)
			}
		}
	}
}

func (m *module) Arm() bool {
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	m.armed = len(m.inbox)+len(m.notices) == 0
	return !m.armed
}

func (m *module) Reset(rank int) {
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	if p := m.paths[rank]; p != nil {
		m.abandon(p)
	}
}

func (m *module) abandon(p *path) {
	p.release()
	p.open, p.full = false, false
	p.to.inbox = slices.DeleteFunc(p.to.inbox, func(x *parcel) bool {
		if x.path != p {
			return false
		}
		x.own()
		if m.n.Delivery == btl.Durable && !p.to.closed {
			return false
		}
		x.leave()
		return true
	})
}

func (m *module) fail(p *path, err error) {
	m.abandon(p)
	m.notify(func() { m.sink.Fail(p.to.cfg.Rank, err) })
}

func (m *module) Close() error {
	close(m.stop)
	m.worker.Wait()

	defer m.awaitAccesses()
	m.n.mu.Lock()
	for _, p := range m.paths {
		m.abandon(p)
	}
	calls := m.notices
	m.closed, m.armed, m.notices, m.regions = true, false, nil, nil
	for _, other := range m.n.modules {
		if p := other.paths[m.cfg.Rank]; p != nil && p.to == m && p.open {
			other.fail(p, errors.New("the peer has closed"))
		}
	}
	m.n.mu.Unlock()
	for _, call := range calls {
		call()
	}
	return nil
}

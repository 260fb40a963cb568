package self

import (
	"errors"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

const maxPayload = 64 << 10

var errElsewhere = errors.New("not in this process")

type module struct {
	btl.Base
	hub      *hub
	cfg      *btl.Config
	card     string
	priority int
	sink     btl.Sink
	paths    map[int]*path

	mailbox mailbox
	spare   batch
	regions regions
	copies  []transfer // those that wait for Poll

	closed bool
}

type path struct {
	to   *module
	used bool // only then is its closing worth a report
}

func (m *module) Info() btl.Info {
	return btl.Info{
		Priority: m.priority, Delivery: btl.Durable, Intact: true, Confidential: true, SharesMemory: true, Revocable: true, Polled: true,
		MaxPayload: maxPayload,
	}
}

func (m *module) Card() []byte        { return []byte(m.card) }
func (m *module) Start(sink btl.Sink) { m.sink = sink }
func (m *module) Memory() btl.Memory  { return m }

func (m *module) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	for i, p := range peers {
		to := m.hub.find(p.Cards[0])
		if to == nil || to.cfg.Key != m.cfg.Key || to.cfg.Rank != p.Rank || to.cfg.Incarnation != p.Incarnation {
			reach.Set(i, errElsewhere)
			continue
		}
		if p.Node != m.cfg.Node {
			reach.Set(i, errors.New("on another node"))
			continue
		}
		m.paths[p.Rank] = &path{to: to}
		reach.Set(i, nil)
		if m.mailbox.admit(to) {
			_, _ = to.mailbox.post(letter{from: m}, nil, nil) // one that has closed needs no room
		}
	}
	return reach
}

func (m *module) RemovePeer(rank int) {
	m.Reset(rank)
	delete(m.paths, rank)
}

func (m *module) Send(rank int, f *btl.Frame) (btl.Result, error) {
	p := m.paths[rank]
	if p == nil {
		return btl.Full, errElsewhere
	}
	p.used = true
	return p.to.mailbox.post(letter{from: m}, f.Header, f.Payload)
}

func (m *module) Poll() (worked bool) {
	if len(m.copies) > 0 {
		m.runCopies()
		worked = true
	}
	if !m.mailbox.waiting.Load() {
		return worked
	}
	b, blocked := m.mailbox.take(m.spare)
	for _, sender := range blocked {
		_, _ = sender.mailbox.post(letter{from: m}, nil, nil) // one that has closed needs no room
	}
	rest := b.bytes
	for _, l := range b.letters {
		header, payload := rest[:l.header], rest[l.header:][:l.payload]
		rest = rest[l.header+l.payload:]
		rank := l.from.cfg.Rank
		switch p := m.paths[rank]; {
		case p == nil || p.to != l.from:
		case l.closed:
			m.Reset(rank)
			if p.used {
				m.sink.Fail(rank, errClosed)
			}
		case l.header == 0:
			m.sink.Room(rank)
		default:
			p.used = true
			m.sink.Frame(rank, header, payload)
		}
	}
	m.spare = batch{b.letters[:0], b.bytes[:0]}
	return true
}

func (m *module) Arm() bool { return len(m.copies) > 0 || m.mailbox.arm(m.sink) }

func (m *module) Close() error {
	if m.closed {
		return nil
	}
	m.closed = true
	m.regions.close()
	for _, stranger := range m.mailbox.close() {
		_, _ = stranger.mailbox.post(letter{from: m, closed: true}, nil, nil) // it may have closed first
	}
	for _, rank := range slices.Sorted(maps.Keys(m.paths)) {
		m.Reset(rank)
		_, _ = m.paths[rank].to.mailbox.post(letter{from: m, closed: true}, nil, nil) // it may have closed first
	}
	return nil
}

package conntest

import (
	"bytes"
	"errors"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A Module is one rank's end of a rail.
type Module struct {
	btl.Base
	// Borrows has the module keep each payload's loan until its frame is delivered or dropped.
	// The test fails if the payload changes meanwhile.
	Borrows bool
	// SendError, if not nil, is what Send fails with.
	SendError error
	// Resets counts the calls of Reset.
	Resets int
	// Regions is the module's remote memory, or nil.
	Regions *Regions
	// Maps has Map succeed. Mappings counts those that have not been unmapped.
	Maps     bool
	Mappings int

	rank    *Rank
	rail    int
	info    btl.Info
	sink    btl.Sink
	due     func(btl.Sink) // for the next Poll
	full    bool
	removed map[int]bool
}

// SetFull has the module refuse every frame, or take frames again.
func (m *Module) SetFull(full bool) {
	m.full = full
	if full {
		return
	}
	for rank := range m.rank.Peers {
		m.sink.Room(rank)
	}
}

// Fail reports a failure, and loses the frames that are held for that rank unless the rail is durable.
func (m *Module) Fail(rank int, err error) {
	m.loseFrames(rank)
	m.inPoll(func(s btl.Sink) { s.Fail(rank, err) })
}

// Break is Fail for an ordinary failure of a path.
func (m *Module) Break(rank int) { m.Fail(rank, errors.New("the test has broken the path")) }

// Inject hands up a frame that no Conn has sent.
func (m *Module) Inject(from int, header, payload []byte) {
	m.inPoll(func(s btl.Sink) { s.Frame(from, header, payload) })
}

func (m *Module) inPoll(calls func(btl.Sink)) {
	m.due = calls
	m.rank.Progress()
}

func (m *Module) loseFrames(to int) {
	for _, f := range m.rank.net.Held() {
		if f.From == m.rank.Number && f.To == to && f.Rail == m.rail && m.info.Delivery != btl.Durable {
			f.Drop()
		}
	}
}

// Info returns the rail's description.
func (m *Module) Info() btl.Info { return m.info }

// Card returns nothing, since every module reaches every rank.
func (*Module) Card() []byte { return nil }

// Start keeps the sink.
func (m *Module) Start(s btl.Sink) { m.sink = s }

// AddPeers reaches them all.
func (m *Module) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	for i, p := range peers {
		delete(m.removed, p.Rank)
		reach.Set(i, nil)
	}
	return reach
}

// RemovePeer stops hearing a rank.
func (m *Module) RemovePeer(rank int) {
	m.loseFrames(rank)
	m.removed[rank] = true
}

// Send has the network hold a copy of the frame.
func (m *Module) Send(rank int, f *btl.Frame) (btl.Result, error) {
	if m.full || m.SendError != nil {
		return btl.Full, m.SendError
	}
	n := m.rank.net
	if len(f.Payload) > m.info.MaxPayload {
		n.tb.Errorf("a payload of %d bytes was sent on a rail that takes %d", len(f.Payload), m.info.MaxPayload)
	}
	held := &Frame{
		From: m.rank.Number, To: rank, Rail: m.rail, Prefix: wire.Header(f.Header).Prefix(),
		Header: bytes.Clone(f.Header), Payload: bytes.Clone(f.Payload), Bulk: f.Bulk, net: n,
	}
	n.sent = append(n.sent, held)
	n.held = append(n.held, held)
	if !m.Borrows || len(f.Payload) == 0 {
		return btl.Copied, nil
	}
	held.borrower, held.token = m, f.Token
	held.lent, held.asLent = f.Payload, bytes.Clone(f.Payload)
	return btl.Borrowed, nil
}

// Reset loses the frames that are held for a rank, unless the rail is durable.
func (m *Module) Reset(rank int) {
	m.Resets++
	m.loseFrames(rank)
}

// Poll does what the test has asked for.
func (m *Module) Poll() bool {
	calls := m.due
	m.due = nil
	if calls != nil {
		calls(m.sink)
	}
	return calls != nil
}

// Memory returns Regions.
func (m *Module) Memory() btl.Memory {
	if m.Regions == nil {
		return nil
	}
	return m.Regions
}

// Close does nothing.
func (*Module) Close() error { return nil }

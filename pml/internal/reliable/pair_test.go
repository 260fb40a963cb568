package reliable_test

import (
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// data is the kind of the frames that the tests send. It is sequenced, and has no body.
const data = wire.KindNext

const first = conntest.FirstSequence

// A pair is two ranks. Rank 0 is the sender, and rank 1 the receiver.
type pair struct {
	*conntest.Network
	t                *testing.T
	sender, receiver *conntest.Peer
}

// newPair joins two ranks by some rails, of which each stands by for the one before it.
func newPair(t *testing.T, rails ...conntest.Rail) *pair {
	t.Helper()
	for i := range rails {
		rails[i].Priority = btl.PriorityNetwork - i
	}
	n := conntest.New(t, conntest.Config{Rails: rails})
	return &pair{Network: n, t: t, sender: n.Peer(0, 1), receiver: n.Peer(1, 0)}
}

// offer reports whether the sender's connection takes a frame of a message.
func (p *pair) offer(payload string) bool {
	return p.sender.Conn.Send(&reliable.Outgoing{Frame: wire.Bare(data), Payload: []byte(payload), Message: true})
}

// send sends a frame for each payload, and returns them.
func (p *pair) send(payloads ...string) []*conntest.Frame {
	p.t.Helper()
	for _, payload := range payloads {
		if !p.offer(payload) {
			p.t.Fatalf("%q was refused", payload)
		}
	}
	sent := p.Sent(data)
	return sent[len(sent)-len(payloads):]
}

// received returns the payloads that the receiver has acted on, joined.
func (p *pair) received() string {
	var all strings.Builder
	for _, a := range p.receiver.Arrivals {
		all.Write(a.Payload)
	}
	return all.String()
}

func (p *pair) expectReceived(want string) {
	p.t.Helper()
	if got := p.received(); got != want {
		p.t.Fatalf("the receiver has %q; want %q", got, want)
	}
}

// expectIdle requires that the sender keeps nothing, and that neither rank blames the other.
func (p *pair) expectIdle() {
	p.t.Helper()
	c, e := &p.sender.Conn, &p.Ranks[0].Endpoint
	if c.Busy() || c.Unacked() != 0 || e.KeptBytes() != 0 || e.HasTimers() || p.receiver.Conn.EarlyBytes() != 0 {
		p.t.Fatalf("%d frames are unacknowledged, %d bytes kept and %d early; busy: %v; timers: %v",
			c.Unacked(), e.KeptBytes(), p.receiver.Conn.EarlyBytes(), c.Busy(), e.HasTimers())
	}
	for _, peer := range []*conntest.Peer{p.sender, p.receiver} {
		if peer.GivenUp != nil || len(peer.Faults) > 0 {
			p.t.Fatalf("rank %d is given up for %v, and has the faults %q", peer.Rank, peer.GivenUp, peer.Faults)
		}
	}
}

// expectStats requires the sender's count of retransmissions, and the receiver's of what it has dropped.
func (p *pair) expectStats(want reliable.Stats) {
	p.t.Helper()
	got := p.Ranks[1].Endpoint.Stats()
	got.Retransmitted = p.Ranks[0].Endpoint.Stats().Retransmitted
	if got != want {
		p.t.Fatalf("got %+v; want %+v", got, want)
	}
}

// forge returns a header with any prefix. Its stamp tells of no loss.
func forge(f wire.Frame, sequence, ack, granted uint32) wire.Header {
	return new(wire.Buffer).Build(wire.Lead(f.Kind, wire.FlagEcho, first%(1<<16), sequence), wire.Counters(ack, granted), &f)
}

// inject hands the sender a frame with no payload on the first rail, as if from the receiver.
func (p *pair) inject(h wire.Header) {
	if p.sender.Conn.Checks(p.sender.Path(0)) {
		h = h.Seal(wire.Sum(nil))
	}
	p.Ranks[0].Modules[0].Inject(1, h, nil)
}

// A oneChunk is a transfer of a single chunk, as a connection sees it.
type oneChunk struct {
	flight reliable.Flight
	losses int
}

func (c *oneChunk) Front() (reliable.Front, bool) {
	return reliable.Front{ID: reliable.FrontID{Stream: 1}, Size: 999, Flight: &c.flight}, !c.flight.Arrived()
}

func (c *oneChunk) Lose(l *reliable.Loss) {
	if c.flight.Path() != nil && l.Grounds(&c.flight) {
		c.losses++
	}
}

// launchChunk has the sender launch a chunk on the first rail. No frame carries it.
func (p *pair) launchChunk() *oneChunk {
	c := new(oneChunk)
	p.sender.Chunks = c
	p.sender.Conn.Launch(&c.flight, p.sender.Path(0), false)
	return c
}

// Package conntest is a network for testing the parts that send through a [reliable.Conn].
//
// Each [Rank] has a real bml.Manager over fake modules, and a [Peer] for every rank, which
// drives its Conn as the engine would. A test puts its part into the Peer's [Hooks].
//
// Nothing moves and no time passes unless the test says so. A [Frame] that is sent is held,
// until the test delivers or drops it, or lets the network Settle.
package conntest

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// FirstSequence is where every counter starts, so that each wraps early in a test.
const FirstSequence = 1<<32 - 2

// A Rail describes a rail that joins all ranks. Its MaxPayload is 1024 unless given.
type Rail struct {
	btl.Info
	// Memory gives the rail remote memory.
	Memory bool
	// Transport names the rail's transport. Without it the rail has one to itself.
	Transport string
}

// Trusted returns a rail on which frames are neither checked nor kept, as in shared memory.
func Trusted() Rail { return Rail{Info: btl.Info{Delivery: btl.Durable, Intact: true}} }

// Sound returns a rail that loses frames only when it fails, as TCP does.
func Sound() Rail { return Rail{Info: btl.Info{Delivery: btl.Sound}} }

// BestEffort returns a rail that promises nothing.
func BestEffort() Rail { return Rail{Info: btl.Info{Delivery: btl.BestEffort}} }

// Config describes a network. Every field has a default.
type Config struct {
	// Ranks is 2 unless given.
	Ranks int
	// Rails is one Trusted rail unless given. Among equals, the first is the best.
	Rails []Rail
	// Crossed has the odd ranks open each transport's rails in the reverse order.
	Crossed bool
	// PeerTimeout is 2 seconds unless given.
	PeerTimeout time.Duration
}

// A Network is some ranks, and the frames and copies that are under way between them.
type Network struct {
	Ranks []*Rank
	// Loses, if not nil, is asked about each frame that Settle is about to deliver. The
	// frame is dropped if it reports true. It may also damage the frame.
	Loses func(*Frame) bool

	tb       testing.TB
	cfg      Config
	now      time.Duration
	tickedAt time.Duration
	sent     []*Frame
	held     []*Frame
	copies   []*Copy
}

// New returns a network on which no frame has passed.
func New(tb testing.TB, cfg Config) *Network {
	tb.Helper()
	cfg.Ranks = cmp.Or(cfg.Ranks, 2)
	cfg.PeerTimeout = cmp.Or(cfg.PeerTimeout, 2*time.Second)
	if len(cfg.Rails) == 0 {
		cfg.Rails = []Rail{Trusted()}
	}
	n := &Network{tb: tb, cfg: cfg}
	for rank := range cfg.Ranks {
		n.Ranks = append(n.Ranks, n.openRank(rank))
	}
	for _, r := range n.Ranks {
		r.connect()
	}
	return n
}

func (n *Network) check(err error) {
	n.tb.Helper()
	if err != nil {
		n.tb.Fatal(err)
	}
}

// Peer returns what one rank knows of another.
func (n *Network) Peer(at, of int) *Peer { return n.Ranks[at].Peers[of] }

// Now reads the clock.
func (n *Network) Now() time.Duration { return n.now }

// PeerTimeout returns the peer timeout of every rank.
func (n *Network) PeerTimeout() time.Duration { return n.cfg.PeerTimeout }

// Sent returns all the frames of the given kinds that have been sent, or of every kind if none is given.
func (n *Network) Sent(kinds ...wire.Kind) []*Frame { return ofKinds(n.sent, kinds) }

// Held is like Sent, for the frames that have been neither delivered nor dropped.
func (n *Network) Held(kinds ...wire.Kind) []*Frame { return ofKinds(n.held, kinds) }

func ofKinds(frames []*Frame, kinds []wire.Kind) []*Frame {
	return slices.DeleteFunc(slices.Clone(frames), func(f *Frame) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, f.Kind)
	})
}

// Only returns the one frame of a kind that is held, and fails the test if there is not just one.
func (n *Network) Only(k wire.Kind) *Frame {
	n.tb.Helper()
	held := n.Held(k)
	if len(held) != 1 {
		n.tb.Fatalf("%d frames of the kind %v are held, and not 1; all that is held: %v", len(held), k, n.held)
	}
	return held[0]
}

// Copies returns the gets and puts that are under way.
func (n *Network) Copies() []*Copy { return slices.Clone(n.copies) }

// Progress has every rank send what is due. It delivers nothing.
func (n *Network) Progress() {
	for _, r := range n.Ranks {
		r.Progress()
	}
}

// maxSettled is more frames and copies than any exchange that ends will take.
const maxSettled = 1 << 16

// Settle delivers frames and finishes copies in order, until none is left. No time passes.
func (n *Network) Settle() {
	n.tb.Helper()
	n.Progress()
	for range maxSettled {
		switch {
		case len(n.copies) > 0:
			n.copies[0].Finish()
		case len(n.held) == 0:
			return
		case n.Loses != nil && n.Loses(n.held[0]):
			n.held[0].Drop()
		default:
			n.held[0].Deliver()
		}
	}
	n.tb.Fatalf("the network does not settle; it still holds %v", n.held)
}

// Pass lets time pass, and runs the timers. What is sent meanwhile is held.
func (n *Network) Pass(d time.Duration) { n.advance(d, func() {}) }

// Run lets time pass, while the network delivers everything at once.
func (n *Network) Run(d time.Duration) {
	n.tb.Helper()
	n.Settle()
	n.advance(d, n.Settle)
}

// advance moves the clock a millisecond at a time, and calls then after each step.
func (n *Network) advance(d time.Duration, then func()) {
	for end := n.now + d; n.now < end; {
		n.now = min(n.now+time.Millisecond, end)
		elapsed := n.now - n.tickedAt
		if elapsed >= bml.TickInterval {
			n.tickedAt = n.now
		}
		for _, r := range n.Ranks {
			r.runTimers(elapsed)
		}
		then()
	}
}

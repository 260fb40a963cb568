package membership

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

const (
	timeout = 4 * time.Second
	tick    = bml.TickInterval
)

var errCrash = errors.New("it crashed")

// A world is a job of ranks that do nothing but what the test tells them to.
type world struct {
	*conntest.Network
	t     *testing.T
	nodes string
	ranks []*rank
}

// newWorld returns a job with a rank for each letter of nodes, which names its node. The rail
// retransmits what is lost, unless another is given.
func newWorld(t *testing.T, nodes string, rails ...conntest.Rail) *world {
	if len(rails) == 0 {
		rails = append(rails, conntest.BestEffort())
	}
	w := &world{t: t, nodes: nodes}
	w.Network = conntest.New(t, conntest.Config{Ranks: len(nodes), Rails: rails, PeerTimeout: timeout})
	for _, r := range w.Ranks {
		w.ranks = append(w.ranks, newRank(w, r))
	}
	return w
}

func sharedMemory() conntest.Rail {
	rail := conntest.Trusted()
	rail.Memory, rail.SharesMemory = true, true
	return rail
}

// watched turns the watch on. Among four ranks its tree is 1 - 0 - 2 - 3.
func (w *world) watched() *world {
	for _, r := range w.ranks {
		r.watch()
	}
	w.Run(2 * tick)
	return w
}

// peer returns one rank's dealings with another.
func (w *world) peer(at, of int) *peer { return w.ranks[at].peer(of) }

// send queues a frame that stands for a message of the program's.
func (w *world) send(from, to int) { w.peer(from, to).Conn.Queue(wire.Bare(wire.KindNext)) }

// talk has each rank exchange messages with the next.
func (w *world) talk(ranks ...int) {
	for i := range ranks[1:] {
		w.send(ranks[i], ranks[i+1])
		w.send(ranks[i+1], ranks[i])
	}
	w.Run(2 * tick)
}

// received counts the messages that a rank has acted on.
func (w *world) received(at, from int) int { return w.peer(at, from).messages }

// exit ends a rank's process, and has the rails of some others prove that.
func (w *world) exit(rank int, seenBy ...int) {
	w.ranks[rank].Stopped = true
	for _, other := range seenBy {
		w.ranks[other].Modules[0].Fail(rank, &btl.Error{Scope: btl.ScopePeer, Err: errCrash})
	}
}

// sent returns the frames of a kind from one rank to another, with their retransmissions.
func (w *world) sent(k wire.Kind, from, to int) []*conntest.Frame {
	return slices.DeleteFunc(w.Sent(k), func(f *conntest.Frame) bool { return f.From != from || f.To != to })
}

// deliver delivers some of the frames that are held, and leaves those that the network loses.
func (w *world) deliver(chosen func(*conntest.Frame) bool) {
	for _, f := range w.Held() {
		if chosen(f) && slices.Contains(w.Held(), f) && (w.Loses == nil || !w.Loses(f)) {
			f.Deliver()
		}
	}
}

func between(f *conntest.Frame, a, b int) bool {
	return f.From == a && f.To == b || f.From == b && f.To == a
}

// until lets time pass until a condition holds, and returns how long that took.
func (w *world) until(holds func() bool) time.Duration {
	w.t.Helper()
	start := w.Now()
	for w.Settle(); !holds(); w.Run(time.Millisecond) {
		if w.Now()-start > 5*timeout {
			w.t.Fatalf("still waiting after %v", w.Now()-start)
		}
	}
	return w.Now() - start
}

// wantAbout checks that something took the given time, to within a few ticks.
func (w *world) wantAbout(took, want time.Duration) {
	w.t.Helper()
	if (took - want).Abs() > 4*tick {
		w.t.Errorf("it took %v, want %v", took, want)
	}
}

// A fate is what one rank thinks of another.
type fate string

const (
	present fate = "present"
	left    fate = "left"
	dead    fate = "dead"
	givenUp fate = "given up"
)

func (w *world) fate(at, of int) fate {
	switch m := w.ranks[at].Find(of); {
	case m == nil || m.Gone() == nil:
		return present
	case !m.Failed() && errors.Is(m.Gone(), errs.ErrPeerClosed):
		return left
	case !m.Failed() || !errors.Is(m.Gone(), errs.ErrPeerFailed):
		return fate(m.Gone().Error())
	case m.Proved():
		return dead
	}
	return givenUp
}

// want checks what each of some ranks thinks of one.
func (w *world) want(of int, want fate, at ...int) {
	w.t.Helper()
	for _, rank := range at {
		if got := w.fate(rank, of); got != want {
			w.t.Errorf("at %v, to rank %d rank %d is %s, want %s", w.Now(), rank, of, got, want)
		}
	}
}

func (w *world) wantText(err error, text string) {
	w.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.t.Errorf("got the error %v, want one with %q", err, text)
	}
}

package shm

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/handshake"
)

func TestEachUnreachablePeerHasItsReason(t *testing.T) {
	a, b := newRank(t, 0, 2), newRank(t, 1, 2)
	edited := func(edit func(*card)) [][]byte {
		c := b.board.card
		edit(&c)
		return [][]byte{c.encode()}
	}
	for want, p := range map[string]btl.Peer{
		"another node":      {Rank: 1, Node: "b", Cards: [][]byte{b.Card()}},
		"this rank":         a.asPeer(),
		"not in a job":      {Rank: 2, Node: "a", Cards: [][]byte{b.Card()}},
		"0 cards":           {Rank: 1, Node: "a"},
		"damaged":           {Rank: 1, Node: "a", Cards: [][]byte{b.Card()[:9]}},
		"another release":   {Rank: 1, Node: "a", Cards: edited(func(c *card) { c.Version++ })},
		"another machine":   {Rank: 1, Node: "a", Cards: edited(func(c *card) { c.Boot[0]++ })},
		"network namespace": {Rank: 1, Node: "a", Cards: edited(func(c *card) { c.Network[1]++ })},
	} {
		reach := a.AddPeers([]btl.Peer{p})
		if why := reach.Reasons[0]; reach.Bits.Any() || why == nil || !strings.Contains(why.Error(), want) {
			t.Errorf("got reason %v, want %q", why, want)
		}
	}
}

func TestBothDiallingAtOnceMakeOneLink(t *testing.T) {
	for range 30 {
		ranks := newJob(t, 2)
		for me, r := range ranks {
			r.offer(1-me, &btl.Frame{Header: []byte{1}})
		}
		connect(ranks[0], ranks[1])
		for _, r := range ranks {
			if len(r.failures) != 0 || len(r.inbox.bySlot) != 1 {
				t.Fatalf("%d links, and failures %v", len(r.inbox.bySlot), r.failures)
			}
		}
		ranks[0].close()
		ranks[1].close()
	}
}

func TestCallerWaitsToBeAdded(t *testing.T) {
	a, b := newRank(t, 0, 2), newRank(t, 1, 2)
	a.meet(b.asPeer())
	if err := a.board.call(t.Context(), &a.peers[1].contact); err == nil || !strings.Contains(err.Error(), refusedUnknown.Reason) {
		t.Fatalf("calling too early: %v", err)
	}
	a.offer(1, &btl.Frame{Header: []byte{1}})
	b.meet(a.asPeer())
	connect(a, b)
}

func TestFailureToConnectIsNoProofOfDeath(t *testing.T) {
	for want, spoil := range map[string]func(t *testing.T, a *rank) *rank{
		"connection refused": func(t *testing.T, a *rank) *rank {
			b := newRank(t, 1, 2)
			a.meet(b.asPeer())
			b.close()
			return b
		},
		"wrong secret": func(t *testing.T, a *rank) *rank {
			b := newRank(t, 1, 2, func(cfg *btl.Config) { cfg.Key[0]++ })
			a.meet(b.asPeer())
			b.meet(a.asPeer())
			return b
		},
		"removed": func(t *testing.T, a *rank) *rank {
			b := newRank(t, 1, 2)
			a.meet(b.asPeer())
			b.meet(a.asPeer())
			b.RemovePeer(0)
			return b
		},
		"same job size": func(t *testing.T, a *rank) *rank {
			b := newRank(t, 1, 3)
			a.meet(b.asPeer())
			b.meet(a.asPeer())
			return b
		},
	} {
		t.Run(want, func(t *testing.T) {
			a := newRank(t, 0, 2)
			b := spoil(t, a)
			if a.offer(1, &btl.Frame{Header: []byte{1}}) {
				t.Fatal("a frame was accepted with no link")
			}
			started := a.Get(1, make([]byte, 1), btl.Key{}, 0, 7)
			err := a.failure()
			wantScope(t, err, btl.ScopePath)
			if !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			wantScope(t, a.outcome(7, started), btl.ScopePath)
			if !b.closed && (b.Poll() || len(b.failures) != 0) {
				t.Errorf("the other end was disturbed: %v", b.failures)
			}
		})
	}
}

func TestStrangerIsCountedAndDropped(t *testing.T) {
	ranks := newJob(t, 2)
	conn, err := net.Dial("unix", ranks[0].board.card.address())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write([]byte("GET / HTTP/1.1\r\n")); err != nil {
		t.Fatal(err)
	}
	_, _ = io.ReadAll(conn)
	if ranks[0].refusals.Load() != 1 {
		t.Errorf("%d refusals were counted", ranks[0].refusals.Load())
	}
	connect(ranks[0], ranks[1])
}

func TestFramesOutliveTheirSendersClose(t *testing.T) {
	ranks := newJob(t, 2)
	a, b := ranks[0], ranks[1]
	content := pattern(maxPayload)
	a.send(1, []byte{1}, content)
	sent := 1 + a.fill(1, 0)
	a.close()
	wantScope(t, b.failure(), btl.ScopePath)
	if len(b.frames) != sent || !bytes.Equal(b.frames[0].payload, content) {
		t.Errorf("%d of %d frames came before the failure, or the first differs", len(b.frames), sent)
	}
}

func TestRemovedPeersGiveBackTheirSlotsAndBlocks(t *testing.T) {
	a := newRank(t, 0, 2)
	for incarnation := range uint32(2 * a.home.slots) {
		b := newRank(t, 1, 2, func(cfg *btl.Config) { cfg.Incarnation = incarnation })
		a.meet(b.asPeer())
		b.meet(a.asPeer())
		connect(a, b)
		if a.fill(1, maxPayload) == 0 {
			t.Fatalf("incarnation %d finds no blocks", incarnation)
		}
		b.send(0, []byte{1}, nil)
		old := a.peers[1].link
		a.RemovePeer(1)
		wantScope(t, b.failure(), btl.ScopePath)
		a.until("the link's end", func() bool { return old.contact.peer.link == nil })
		if len(a.frames)+len(a.failures) != 0 {
			t.Fatalf("a removed peer caused %d frames and failures %v", len(a.frames), a.failures)
		}
		b.close()
	}
}

func TestPeerCanBeAddedAgainAtOnce(t *testing.T) {
	a, b := newPair(t)
	a.RemovePeer(1)
	a.meet(b.asPeer())
	a.offer(1, &btl.Frame{Header: []byte{1}})
	wantScope(t, b.failure(), btl.ScopePath)
	connect(a, b)
}

func TestCloseLeavesNothing(t *testing.T) {
	census := func() (descriptors, segments int) {
		fds, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		maps, err := os.ReadFile("/proc/self/maps")
		if err != nil {
			t.Fatal(err)
		}
		return len(fds), bytes.Count(maps, []byte("railyard-segment"))
	}
	newRank(t, 0, 1).close() // The runtime's poller opens on first use.
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	descriptors, segments := census()
	for range 20 {
		ranks := newJob(t, 4)
		connect(ranks[0], ranks[1])
		ranks[0].RemovePeer(1)
		for me, r := range ranks[1:] {
			r.offer(me, &btl.Frame{Header: []byte{1}}) // Close finds the calls at any stage.
		}
		for _, r := range ranks {
			r.close()
		}
	}
	if d, s := census(); d != descriptors || s != segments {
		t.Errorf("descriptors went from %d to %d, and mapped segments from %d to %d", descriptors, d, segments, s)
	}
}

func FuzzCard(f *testing.F) {
	own, err := newCard()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(own.encode())
	f.Add([]byte{version})
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if address, err := own.reach(encoded); err == nil && (address[0] != '@' || !bytes.Contains(encoded, own.Boot[:])) {
			t.Errorf("card %x leads to %q", encoded, address)
		}
	})
}

func FuzzHello(f *testing.F) {
	own, err := newHome(2, errClosed) // Without CMA, no cookie is followed.
	if err != nil {
		f.Fatal(err)
	}
	defer own.close()
	f.Add(make([]byte, 28), []byte{0, 1})
	f.Add(make([]byte, 28), []byte{1, 0})
	f.Add(make([]byte, 28), []byte{0, 2})
	f.Add(pattern(28), []byte{0, 1})
	f.Add(make([]byte, 5), []byte{0, 1, 0})
	f.Fuzz(func(t *testing.T, message, choices []byte) {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			t.Fatal(err)
		}
		var fds []int
		for _, c := range choices[:min(len(choices), 4)] {
			fds = append(fds, []int{own.file.Descriptor(), own.heap.Descriptor(), pair[0]}[c%3])
		}
		err = unix.Sendmsg(pair[0], message[:min(len(message), 100)], unix.UnixRights(fds...), nil, 0)
		_ = unix.Shutdown(pair[0], unix.SHUT_WR)
		unix.Close(pair[0])
		file := os.NewFile(uintptr(pair[1]), "socket")
		defer file.Close()
		if err != nil {
			t.Fatal(err)
		}
		conn, err := net.FileConn(file)
		if err != nil {
			t.Fatal(err)
		}
		l, err := newLink(conn, new(contact))
		if err != nil {
			t.Fatal(err)
		}
		defer l.close()
		l.slot = 0
		if h, segment, heap, err := receiveHello(l.conn); err == nil && l.attach(own, h, segment, heap) == nil {
			if int(h.Slot) >= own.slots || len(l.segment) != len(own.segment) {
				t.Errorf("attached to slot %d in %d bytes", h.Slot, len(l.segment))
			}
		}
	})
}

func TestCallerThatHangsUpDrawsNoWarning(t *testing.T) {
	var logged bytes.Buffer
	a := newRank(t, 0, 2)
	b := newRank(t, 1, 2, func(cfg *btl.Config) { cfg.Logger = slog.New(slog.NewTextHandler(&logged, nil)) })
	a.meet(b.asPeer())
	b.meet(a.asPeer())
	conn, err := net.Dial("unix", b.board.card.address())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := handshake.Dial(t.Context(), conn, a.board.key, handshake.Hello{From: a.board.self, To: b.board.self}); err != nil {
		t.Fatal(err)
	}
	conn.Close()
	connect(a, b) // which it allows only when it has done with the first call
	b.close()
	if logged.Len() > 0 {
		t.Errorf("it logged %s", &logged)
	}
}

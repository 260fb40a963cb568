package stream

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/handshake"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

func mustBeFull(j *railtest.Job, from int) {
	j.T.Helper()
	if result, err := j.Ranks[from].Send(1-from, note("first")); result != btl.Full || err != nil {
		j.T.Fatalf("the first Send answered %v, %v", result, err)
	}
}

// A hooked connection calls a function before its second write, which ends the hello.
type hooked struct {
	net.Conn
	writes int
	before func()
}

func (c *hooked) NetConn() net.Conn { return c.Conn }

func (c *hooked) Write(p []byte) (int, error) {
	c.writes++
	if c.writes == 2 {
		c.before()
	}
	return c.Conn.Write(p)
}

func beforeHello(cfg *Config, before func()) {
	dial := cfg.Dial
	cfg.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		return &hooked{Conn: conn, before: before}, err
	}
}

func TestDialsThatCrossSettleOnOneConnection(t *testing.T) {
	onEveryRig(t, func(t *testing.T, r rig) {
		for round := range 40 {
			configs := r(t, 2)
			if round%2 == 0 { // Both dials commit before either is judged.
				var committed sync.WaitGroup
				for i := range configs {
					committed.Add(1)
					beforeHello(&configs[i], sync.OnceFunc(func() { committed.Done(); committed.Wait() }))
				}
			}
			j := start(t, configs).Introduce()
			for from := range 2 {
				if _, err := j.Ranks[from].Send(1-from, note("early")); err != nil {
					t.Fatal(err)
				}
			}
			for from := range 2 {
				j.Send(from, 1-from, note("last"))
			}
			for rank, r := range j.Ranks {
				j.Until("the last frame", func() bool {
					frames := r.Log().Frames
					return len(frames) > 0 && string(frames[len(frames)-1].Header) == "last"
				})
				if refusals := r.Log().Refusals; len(refusals) > 0 {
					t.Errorf("rank %d took its peer for a stranger: %v", rank, refusals)
				}
			}
			greet(j, round/2%2)
			wantFailures(j, 0, 0)
			j.Ranks[0].Stop()
			j.Ranks[1].Stop()
		}
	})
}

func TestADialThatHangsKeepsNobodyOut(t *testing.T) {
	configs := overTCP(t, 2)
	configs[0].Dial = func(ctx context.Context, _ string) (net.Conn, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	j := start(t, configs).Introduce()
	mustBeFull(j, 0)
	greet(j, 1)
	wantFailures(j, 0, 0)
}

// A lingering connection never tells its peer that it was closed, as on a cut link.
type lingering struct{ net.Conn }

func (c lingering) NetConn() net.Conn { return c.Conn }

func (c lingering) Close() error { return c.SetDeadline(time.Unix(1, 0)) }

func TestAFreshDialReplacesTheConnectionWithOneFailure(t *testing.T) {
	onEveryRig(t, func(t *testing.T, r rig) {
		for from := range 2 {
			configs := r(t, 2)
			dial := configs[from].Dial
			configs[from].Dial = func(ctx context.Context, address string) (net.Conn, error) {
				conn, err := dial(ctx, address)
				if err == nil {
					t.Cleanup(func() { conn.Close() })
				}
				return lingering{conn}, err
			}
			j := start(t, configs).Introduce()
			greet(j, from)
			j.Ranks[from].Reset(1 - from)
			greet(j, from)
			if err := firstFailure(j, 1-from); !errors.Is(err, errReplaced) {
				t.Errorf("the old connection ended with %v", err)
			}
			wantFailures(j, from, 1-from)
		}
	})
}

func TestEachResetCostsThePeerOneFailure(t *testing.T) {
	onEveryRig(t, func(t *testing.T, r rig) {
		j := start(t, r(t, 2)).Introduce()
		const rounds = 40
		for round := range rounds {
			greet(j, round%2)
			from := 1 - round%2
			j.Ranks[from].Reset(1 - from)
			if round%4 < 2 { // The peer notices, and dials too.
				j.Until("the failure", func() bool { return len(j.Ranks[1-from].Log().Failures) > round/2 })
				mustBeFull(j, 1-from)
			}
		}
		greet(j, 0)
		wantFailures(j, rounds/2, rounds/2)
	})
}

// impersonate dials a rank with a hello of choice.
func impersonate(t *testing.T, j *railtest.Job, key [32]byte, hello handshake.Hello) error {
	conn, err := net.Dial("tcp", string(j.Ranks[hello.To.Rank].Card()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, err = handshake.Dial(t.Context(), conn, key, hello)
	return err
}

func TestAStaleHandshakeReplacesNothing(t *testing.T) {
	j := start(t, overTCP(t, 2)).Introduce()
	greet(j, 1)
	j.Ranks[0].Reset(1)
	greet(j, 0)
	// Each rank has dialled once, so the serial number 1 is old at both ends.
	for from := range 2 {
		hello := handshake.Hello{From: handshake.Identity{Rank: from}, To: handshake.Identity{Rank: 1 - from}, Serial: 1}
		if err := impersonate(t, j, railtest.Config(t, 0, 2, nil).Key, hello); err == nil || !strings.Contains(err.Error(), "newer") {
			t.Errorf("a stale dial of rank %d got %v", from, err)
		}
	}
	greet(j, 0)
	wantFailures(j, 0, 1)
}

func TestAVerdictVoidsTheDialThatLost(t *testing.T) {
	configs := overTCP(t, 2)
	held, release := make(chan struct{}), make(chan struct{})
	answered := make(chan struct{})
	dial := configs[1].Dial
	configs[1].Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		return closing{&hooked{Conn: conn, before: func() { close(held); <-release }}, answered}, err
	}
	j := start(t, configs).Introduce()
	mustBeFull(j, 1)
	<-held
	greet(j, 0)
	close(release)
	<-answered
	greet(j, 0)
	wantFailures(j, 0, 0)
}

// A closing connection says when it has been closed.
type closing struct {
	net.Conn
	closed chan struct{}
}

func (c closing) NetConn() net.Conn { return c.Conn }

func (c closing) Close() error {
	defer close(c.closed)
	return c.Conn.Close()
}

func TestADiallerWaitsToBeAdded(t *testing.T) {
	onEveryRig(t, func(t *testing.T, r rig) {
		configs := r(t, 2)
		var hellos atomic.Int32
		again := make(chan struct{})
		beforeHello(&configs[0], func() {
			if hellos.Inc() == 2 {
				close(again)
			}
		})
		j := start(t, configs)
		j.Add(0, 1)
		mustBeFull(j, 0)
		<-again
		j.Add(1, 0)
		greet(j, 0)
		wantFailures(j, 0, 0)
	})
}

func TestARemovedPeerIsRefusedUntilItIsAddedAgain(t *testing.T) {
	onEveryRig(t, func(t *testing.T, r rig) {
		j := start(t, r(t, 2)).Introduce()
		j.Ranks[1].RemovePeer(0)
		mustBeFull(j, 0)
		if err := firstFailure(j, 0); !strings.Contains(err.Error(), errRemoved.Error()) || len(j.Ranks[1].Log().Refusals) != 1 {
			t.Errorf("the dial failed with %v, and the peer counted %v", err, j.Ranks[1].Log().Refusals)
		}
		j.Add(1, 0)
		greet(j, 0)
	})
}

func TestStrangersAreCountedAndDisturbNothing(t *testing.T) {
	j := start(t, overTCP(t, 2)).Introduce()
	greet(j, 0)
	key := railtest.Config(t, 0, 2, nil).Key
	strangers := []struct {
		key  [32]byte
		from handshake.Identity
		want string
	}{
		{[32]byte{1}, handshake.Identity{Rank: 1}, "wrong secret"},
		{key, handshake.Identity{Rank: 2}, "not another rank"},
		{key, handshake.Identity{Rank: 0}, "not another rank"},
		{key, handshake.Identity{Rank: 1, Rail: 1}, "paired with"},
	}
	for i, s := range strangers {
		err := impersonate(t, j, s.key, handshake.Hello{From: s.from, Serial: 99})
		j.Until("the refusal", func() bool { return len(j.Ranks[0].Log().Refusals) > i })
		if why := j.Ranks[0].Log().Refusals[i]; err == nil || !strings.Contains(err.Error(), s.want) || !strings.Contains(why.Error(), s.want) {
			t.Errorf("the stranger got %v and the sink %v, want %q", err, why, s.want)
		}
	}
	greet(j, 0)
	wantFailures(j, 0, 0)
}

func TestEachAddressIsTriedAndTheOneThatWorkedComesFirst(t *testing.T) {
	configs := overTCP(t, 3)
	wrong, right := configs[2].Listener.Addr().String(), configs[1].Listener.Addr().String()
	configs[0].Route = func(btl.Peer) (Route, error) { return Route{Addresses: []string{"no port", wrong, right}}, nil }
	var dials atomic.Int32
	dial := configs[0].Dial
	configs[0].Dial = func(ctx context.Context, address string) (net.Conn, error) {
		dials.Inc()
		return dial(ctx, address)
	}
	j := start(t, configs).Introduce()
	greet(j, 0)
	j.Ranks[0].Reset(1)
	greet(j, 0)
	if dials.Load() != 4 {
		t.Errorf("%d dials, want 3 and then 1", dials.Load())
	}
	j.Ranks[0].Reset(1)
	j.Ranks[1].Stop()
	mustBeFull(j, 0)
	if err := firstFailure(j, 0); !errors.Is(err, handshake.ErrWrongPeer) || !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("the failure does not tell of each address: %v", err)
	}
}

func TestASilentPeerTimesOutAndGetsLongerNextTime(t *testing.T) { outwait(t, 2, 1) }

func TestAPeerInALargeJobGetsLongerStill(t *testing.T) { outwait(t, 256, 8) }

func outwait(t *testing.T, ranks, stretch int) {
	synctest.Test(t, func(t *testing.T) {
		cfg := overPipes(t, 1)[0]
		cfg.Dial = func(context.Context, string) (net.Conn, error) {
			conn, _ := net.Pipe()
			return conn, nil
		}
		cfg.fill()
		finished := make(chan int)
		c := newConnector(railtest.Config(t, 0, ranks, nil), &cfg, func(rank int) { finished <- rank }, nil)
		defer c.close()
		if _, err := c.add(btl.Peer{Rank: 1, Cards: [][]byte{nil}}); err != nil {
			t.Fatal(err)
		}
		for _, want := range []time.Duration{dialTimeout, 2 * dialTimeout, maxPatience, maxPatience} {
			want, begun := want*time.Duration(stretch), time.Now()
			if err := c.open(1); err != nil {
				t.Fatal(err)
			}
			if _, err := c.claim(<-finished); !errors.Is(err, errTimedOut) || time.Since(begun) != want {
				t.Errorf("%v after %v on the virtual clock, want a time-out after %v", err, time.Since(begun), want)
			}
		}
	})
}

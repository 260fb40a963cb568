package stream

import (
	"bytes"
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

func TestFramesOfEveryKindArriveWholeAndInOrder(t *testing.T) {
	onEveryRig(t, func(t *testing.T, r rig) { start(t, r(t, 2)).Introduce().Exchange() })
}

func TestEveryRankReachesEveryOther(t *testing.T) {
	onEveryRig(t, func(t *testing.T, r rig) {
		const ranks = 8
		j := start(t, r(t, ranks)).Introduce()
		for from := range ranks {
			for step := 1; step < ranks; step++ {
				j.Send(from, (from+step)%ranks, &btl.Frame{Header: []byte{byte(from)}, More: true})
			}
			j.Ranks[from].Flush()
		}
		for rank := range ranks {
			for _, f := range j.Await(rank, ranks-1) {
				if f.From != int(f.Header[0]) {
					t.Errorf("a frame of rank %d came from rank %d", f.Header[0], f.From)
				}
			}
		}
		wantFailures(j, make([]int, ranks)...)
	})
}

// stall sends from rank 0 to a paused rank 1 until a payload stays on loan.
func stall(j *railtest.Job, payload []byte) (frames int) {
	j.Ranks[1].Paused = true
	for {
		frames++
		result, err := j.Ranks[0].Send(1, &btl.Frame{Header: []byte("big"), Payload: payload, Bulk: true, Token: 7})
		switch {
		case err != nil || result == btl.Full:
			j.T.Fatalf("Send: %v, %v", result, err)
		case result == btl.Borrowed:
			return frames
		}
		for result == btl.Copied && j.Ranks[0].Module.(*module).links[1].blocked {
			j.Ranks[1].Poll()
			j.Ranks[0].Poll()
		}
	}
}

func TestAStalledWriteHoldsOthersBackAndThenGoesOn(t *testing.T) {
	for _, r := range []rig{overTCP, overPipes} {
		j := start(t, r(t, 2)).Introduce()
		greet(j, 0)
		payload := railtest.Pattern(1, defaultMaxPayload)
		n := stall(j, payload)
		if result, err := j.Ranks[0].Send(1, note("late")); result != btl.Full || err != nil {
			t.Fatalf("a stalled path answered %v, %v", result, err)
		}
		rooms := j.Ranks[0].Log().Rooms
		j.Ranks[1].Paused = false
		for _, f := range j.Await(1, 1+n)[1:] {
			if !bytes.Equal(f.Payload, payload) || !f.Placed {
				t.Fatalf("a payload changed, or was not placed (placed: %v)", f.Placed)
			}
		}
		if log := j.Ranks[0].Log(); log.Rooms != rooms+1 || !slices.Equal(log.Done, []btl.Token{7}) {
			t.Errorf("%d calls of Room and the loans %v, want one of each", log.Rooms-rooms, log.Done)
		}
	}
}

func TestALoanComesBackOnceHoweverThePathEnds(t *testing.T) {
	for name, end := range map[string]func(j *railtest.Job){
		"reset":   func(j *railtest.Job) { j.Ranks[0].Reset(1) },
		"removed": func(j *railtest.Job) { j.Ranks[0].RemovePeer(1) },
		"closed":  func(j *railtest.Job) { j.Ranks[0].Stop() },
		"failed":  func(j *railtest.Job) { j.Ranks[1].Reset(0); _ = firstFailure(j, 0) },
	} {
		for _, r := range []rig{overTCP, overPipes} {
			j := start(t, r(t, 2)).Introduce()
			greet(j, 0)
			stall(j, make([]byte, defaultMaxPayload))
			end(j)
			atOnce := j.Ranks[0].Log().Done
			j.Ranks[0].Stop()
			if done := j.Ranks[0].Log().Done; len(atOnce) != 1 || !slices.Equal(done, []btl.Token{7}) {
				t.Errorf("%s: the loans %v came back at once, and %v in all", name, atOnce, done)
			}
		}
	}
}

func TestFramesThatArrivedAreHandedUpThoughAWriteFails(t *testing.T) {
	onEveryRig(t, func(t *testing.T, r rig) {
		j := start(t, r(t, 2)).Introduce()
		greet(j, 0)
		j.Ranks[1].Paused = true
		j.Send(0, 1, &btl.Frame{Header: []byte("goodbye"), More: true})
		j.Ranks[0].Stop()
		for range 10 {
			if _, err := j.Ranks[1].Send(0, note("too late")); err != nil {
				t.Fatal(err)
			}
		}
		j.Ranks[1].Paused = false
		err := firstFailure(j, 1)
		if frames := j.Ranks[1].Log().Frames; len(frames) != 2 || btl.ScopeOf(err) != btl.ScopePath {
			t.Errorf("the path failed with %v after the frames %q", err, frames[len(frames)-1].Header)
		}
	})
}

func TestCloseDeliversWhatWasWrittenThoughInputIsUnread(t *testing.T) {
	for _, r := range []rig{overTCP, overWrappedTCP} {
		j := start(t, r(t, 2)).Introduce()
		greet(j, 0)
		n := stall(j, make([]byte, defaultMaxPayload))
		j.Send(1, 0, note("never read"))
		var closed atomic.Bool
		go func() {
			j.Ranks[0].Stop()
			closed.Store(true)
		}()
		for !closed.Load() || len(j.Ranks[1].Log().Failures) == 0 {
			j.Ranks[1].Poll()
			runtime.Gosched()
		}
		if got := len(j.Ranks[1].Log().Frames) - 1; got != n {
			t.Errorf("%d of %d frames arrived", got, n)
		}
	}
}

// A flipping connection damages the first byte of each write while on is set.
type flipping struct {
	net.Conn
	on *atomic.Bool
}

func (c flipping) NetConn() net.Conn { return c.Conn }

func (c flipping) Write(p []byte) (int, error) {
	if c.on.Load() {
		p = append([]byte{p[0] ^ 0x40}, p[1:]...)
	}
	return c.Conn.Write(p)
}

func TestADamagedLengthResetsTheStream(t *testing.T) {
	onEveryRig(t, func(t *testing.T, r rig) {
		var on atomic.Bool
		configs := r(t, 2)
		dial := configs[0].Dial
		configs[0].Dial = func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := dial(ctx, address)
			return flipping{conn, &on}, err
		}
		j := start(t, configs).Introduce()
		greet(j, 0)
		on.Store(true)
		j.Send(0, 1, note("damaged"))
		if err := firstFailure(j, 1); errors.Is(err, errDamaged) == (configs[1].tls == tlsAlways) { // TLS notices first
			t.Errorf("the path failed with %v", err)
		}
		on.Store(false)
		_ = firstFailure(j, 0)
		greet(j, 0)
		wantFailures(j, 1, 1)
	})
}

// A mute connection fails every write while on is set, and leaves reads waiting.
type mute struct {
	net.Conn
	on *atomic.Bool
}

var errMute = errors.New("mute")

func (c mute) Write(p []byte) (int, error) {
	if c.on.Load() {
		return 0, errMute
	}
	return c.Conn.Write(p)
}

func TestAFailedWriteEndsThePathThoughReadsGoOnWaiting(t *testing.T) {
	var on atomic.Bool
	configs := overPipes(t, 2)
	dial := configs[0].Dial
	configs[0].Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		return mute{conn, &on}, err
	}
	j := start(t, configs).Introduce()
	greet(j, 0)
	on.Store(true)
	j.Send(0, 1, note("lost"))
	if err := firstFailure(j, 0); !errors.Is(err, errMute) {
		t.Errorf("the path failed with %v", err)
	}
}

func TestABadSendIsAnErrorAndHarmsNothing(t *testing.T) {
	j := start(t, overTCP(t, 2)).Introduce()
	greet(j, 0)
	for _, f := range []*btl.Frame{{}, {Header: make([]byte, btl.MaxHeader+1)}, {Header: []byte{1}, Payload: make([]byte, defaultMaxPayload+1)}} {
		if _, err := j.Ranks[0].Send(1, f); err == nil || btl.ScopeOf(err) != btl.ScopeOperation {
			t.Errorf("a frame of %d and %d bytes gave %v", len(f.Header), len(f.Payload), err)
		}
	}
	if _, err := j.Ranks[0].Send(5, note("x")); err == nil {
		t.Error("a frame for an unknown rank was taken")
	}
	greet(j, 0)
	wantFailures(j, 0, 0)
}

func TestNewRefusesABadConfigAndClosesTheListener(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"Dial":       func(c *Config) { c.Dial = nil },
		"index":      func(c *Config) { c.Rail = -1 },
		"card":       func(c *Config) { c.Card = make([]byte, btl.MaxCard+1) },
		"MaxPayload": func(c *Config) { c.Info.MaxPayload = btl.MaxPayloadLimit + 1 },
	} {
		cfg := overTCP(t, 1)[0]
		spoil(&cfg)
		if _, err := New(railtest.Config(t, 0, 1, nil), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
		if cfg.Listener.Close() == nil {
			t.Errorf("bad %s: the listener was left open", want)
		}
	}
}

package stream

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

// The receiver is not polled until the sender has gone, so whatever it has left in
// the connection by then is lost. The clock is virtual, and shows that nobody waits.
func TestCloseDeliversOverAConnectionThatDropsWhatIsUnread(t *testing.T) {
	for name, adjust := range map[string]func(*Config){
		"polled":       func(*Config) {},
		"tls":          func(c *Config) { c.tls = tlsAlways },
		"event-driven": drive,
	} {
		t.Run(name, func(t *testing.T) {
			for from := range 2 {
				synctest.Test(t, func(t *testing.T) {
					j := startVirtual(t, overAbrupt(t, 2), adjust)
					greet(j, 0)
					const frames = 40
					j.Ranks[1-from].Paused = true
					for i := range frames {
						j.Send(from, 1-from, &btl.Frame{Header: []byte("last"), Payload: railtest.Pattern(i, 500*i), More: true})
					}
					if took := timeOf(j.Ranks[from].Stop); took >= lingerStall {
						t.Errorf("Close took %v", took)
					}
					j.Ranks[1-from].Paused = false
					err := firstFailure(j, 1-from)
					if got := len(j.Ranks[1-from].Log().Frames) - 1; got != frames || !errors.Is(err, errHungUp) {
						t.Errorf("%d of %d frames arrived, and then: %v", got, frames, err)
					}
				})
			}
		})
	}
}

func TestCloseDeliversToAPeerThatHasNeverBeenPolled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := startVirtual(t, overAbrupt(t, 2), func(*Config) {})
		j.Ranks[1].Paused = true
		j.Send(0, 1, &btl.Frame{Header: []byte("only"), Payload: make([]byte, defaultMaxPayload)})
		if took := timeOf(j.Ranks[0].Stop); took >= lingerStall {
			t.Errorf("Close took %v", took)
		}
		j.Ranks[1].Paused = false
		if err := firstFailure(j, 1); len(j.Ranks[1].Log().Frames) != 1 {
			t.Errorf("the frame was lost: %v", err)
		}
	})
}

// startVirtual starts a job inside a synctest bubble. Its modules lose their pollers, whose
// goroutines would keep the virtual clock from moving.
func startVirtual(t *testing.T, configs []Config, adjust func(*Config)) *railtest.Job {
	modules := make([]btl.Module, len(configs))
	for i, cfg := range configs {
		adjust(&cfg)
		var err error
		if modules[i], err = New(railtest.Config(t, i, len(configs), nil), cfg); err != nil {
			t.Fatal(err)
		}
		if m, polled := modules[i].(*module); polled {
			m.descriptors.close()
			m.descriptors = nil
		}
	}
	return railtest.Start(t, modules...).Introduce()
}

func timeOf(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

func TestRanksThatCloseTogetherDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := startVirtual(t, overAbrupt(t, 2), func(*Config) {})
		greet(j, 0)
		var closing sync.WaitGroup
		took := timeOf(func() {
			closing.Go(j.Ranks[0].Stop)
			closing.Go(j.Ranks[1].Stop)
			closing.Wait()
		})
		if took >= lingerStall {
			t.Errorf("closing took %v", took)
		}
	})
}

// A swallowing connection loses every write once lost is closed.
type swallowing struct {
	net.Conn
	lost chan struct{}
}

func (c swallowing) Write(p []byte) (int, error) {
	select {
	case <-c.lost:
		return len(p), nil
	default:
		return c.Conn.Write(p)
	}
}

func TestCloseGivesUpOnAPeerThatDoesNotAnswerAndTakesNoCallMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		configs, lost := overAbrupt(t, 3), make(chan struct{})
		wrapDialled(&configs[0], func(c net.Conn) net.Conn { return swallowing{c, lost} })
		j := startVirtual(t, configs, drive)
		greet(j, 0)
		close(lost)
		took := make(chan time.Duration)
		go func() { took <- timeOf(func() { j.Ranks[0].Close() }) }()
		synctest.Wait()
		if _, err := j.Ranks[2].Send(0, note("too late")); err != nil {
			t.Fatal(err)
		}
		if err := firstFailure(j, 2); !strings.Contains(err.Error(), "is closing") || len(j.Ranks[0].Log().Refusals) > 0 {
			t.Errorf("a late dial failed with %v, and was counted as %v", err, j.Ranks[0].Log().Refusals)
		}
		if took := <-took; took < lingerAnswer || took >= lingerLimit {
			t.Errorf("Close took %v", took)
		}
	})
}

func TestAPeerThatIsNotPolledReadsAheadOnlySoFar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := startVirtual(t, overAbrupt(t, 2), func(*Config) {})
		greet(j, 0)
		j.Ranks[1].Paused = true
		f, sent := &btl.Frame{Header: []byte("flood"), Payload: make([]byte, inlineLimit)}, 0
		for result := btl.Copied; result != btl.Full && sent < 8*readAhead; sent += inlineLimit {
			synctest.Wait()
			j.Ranks[0].Poll()
			result, _ = j.Ranks[0].Send(1, f)
		}
		if sent < readAhead || sent > 3*readAhead {
			t.Errorf("the path took %d bytes", sent)
		}
		j.Ranks[1].Paused = false
		j.Await(1, sent/inlineLimit)
	})
}

func TestASocketAnswersTheGoodbyeOfAWrapper(t *testing.T) {
	configs := overTCP(t, 2)
	wrapDialled(&configs[0], func(c net.Conn) net.Conn { return struct{ net.Conn }{c} })
	j := start(t, configs).Introduce()
	greet(j, 0)
	closed := make(chan error)
	j.Ranks[0].Paused = true
	go func() { closed <- j.Ranks[0].Close() }()
	if err := firstFailure(j, 1); !errors.Is(err, errHungUp) {
		t.Errorf("the path failed with %v", err)
	}
	if err := <-closed; err != nil {
		t.Error(err)
	}
}

// A halfClosing connection's Close leaves a Read waiting, as that of a QUIC stream does.
type halfClosing struct{ net.Conn }

func (halfClosing) Close() error { return nil }

func TestResetEndsAReadThatCloseLeavesWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		configs := overPipes(t, 2)
		wrapDialled(&configs[0], func(c net.Conn) net.Conn { return halfClosing{c} })
		j := startVirtual(t, configs, func(*Config) {})
		greet(j, 0)
		j.Ranks[0].Reset(1)
		j.Ranks[0].Stop() // It waits for the reader, so the bubble would deadlock.
	})
}

// A hasty connection gives the end together with the read that ends in "final".
type hasty struct{ net.Conn }

func (c hasty) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if string(p[max(n-len("final"), 0):n]) == "final" {
		err = io.EOF
	}
	return n, err
}

func TestBytesThatComeWithAnErrorAreHandedUp(t *testing.T) {
	for _, adjust := range []func(*Config){func(*Config) {}, drive} {
		configs := overPipes(t, 2)
		adjust(&configs[0])
		wrapDialled(&configs[0], func(c net.Conn) net.Conn { return hasty{c} })
		j := start(t, configs).Introduce()
		greet(j, 0)
		j.Send(1, 0, note("final"))
		if err := firstFailure(j, 0); !errors.Is(err, errHungUp) || len(j.Ranks[0].Log().Frames) != 2 {
			t.Errorf("the path failed with %v after %d frames", err, len(j.Ranks[0].Log().Frames))
		}
	}
}

func wrapDialled(cfg *Config, wrap func(net.Conn) net.Conn) {
	dial := cfg.Dial
	cfg.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		return wrap(conn), nil
	}
}

package link

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var timing = TimingFor(30 * time.Second)

// An end is a Link with what it has been told.
type end struct {
	*Link
	heard []string
	ended chan error
}

// A pair is two ends, and the network between them.
type pair struct {
	caller, called *end

	mu   sync.Mutex
	down error // why no connection can be made, if none can
	// lasts is how many bytes the next connection carries in each direction.
	lasts func() int
}

// A frail connection breaks after so many bytes.
type frail struct {
	net.Conn
	left int
}

func (c *frail) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p[:min(len(p), c.left)])
	c.left -= n
	if n < len(p) {
		c.Close()
		return n, net.ErrClosed
	}
	return n, err
}

func newPair(t *testing.T, lasts func() int) *pair {
	p := &pair{lasts: lasts}
	open := func(mend func(context.Context) (net.Conn, error)) *end {
		e := &end{ended: make(chan error, 1)}
		e.Link = Open(Config{
			Timing: timing, MaxMessage: 1 << 20, Mend: mend, Ended: func(why error) { e.ended <- why },
			Deliver: func(b []byte) error {
				e.heard = append(e.heard, string(b))
				return nil
			},
		})
		t.Cleanup(e.Abandon)
		return e
	}
	p.called = open(func(context.Context) (net.Conn, error) { return nil, nil })
	p.caller = open(p.dial)
	conn, _ := p.dial(t.Context())
	p.caller.Attach(conn)
	return p
}

func (p *pair) dial(context.Context) (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down != nil {
		return nil, p.down
	}
	a, b := net.Pipe()
	p.called.Attach(&frail{b, p.lasts()})
	return &frail{a, p.lasts()}, nil
}

// cut ends the connection, and lets no other be made until it is called with nil.
func (p *pair) cut(why error) {
	p.mu.Lock()
	p.down = why
	p.mu.Unlock()
	p.caller.change(func() { p.caller.drop(p.caller.conn) })
}

func sound() int { return 1 << 40 }

func TestMessagesArriveOnceAndInOrderWhereverConnectionsBreak(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			p := newPair(t, func() int { return random.IntN(3000) })
			var want []string
			for i := range 300 {
				want = append(want, fmt.Sprint(i, strings.Repeat("x", i)))
				p.caller.Send([]byte(want[i]))
				p.called.Send([]byte(want[i]))
				if i%50 == 0 {
					time.Sleep(timing.Beat)
				}
			}
			p.caller.Flush(t.Context())
			p.called.Flush(t.Context())
			if !slices.Equal(p.caller.heard, want) || !slices.Equal(p.called.heard, want) {
				t.Errorf("seed %d: %d and %d messages arrived", seed, len(p.caller.heard), len(p.called.heard))
			}
		})
	}
}

func TestALinkOutlastsLessThanItsSilenceAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, sound)
		time.Sleep(time.Hour)
		p.cut(errors.New("no route"))
		p.called.Send([]byte("meanwhile"))
		time.Sleep(timing.Silence - 2*timing.Beat)
		p.cut(nil)
		p.called.Flush(t.Context())
		if !slices.Equal(p.caller.heard, []string{"meanwhile"}) || !p.caller.InTouch() {
			t.Fatalf("it heard %q", p.caller.heard)
		}

		p.cut(errors.New("no route"))
		began := time.Now()
		for _, e := range []*end{p.caller, p.called} {
			why := <-e.ended
			if took := time.Since(began); why.Error() != "has been silent for 30s" || took < timing.Silence || took > timing.Silence+timing.Beat {
				t.Errorf("after %v: %v", took, why)
			}
		}
	})
}

func TestProofEndsALinkAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		refused, closed := newPair(t, sound), newPair(t, sound)
		synctest.Wait()
		refused.cut(ErrGone)
		closed.caller.Send([]byte("last words"))
		closed.caller.Close()
		if !errors.Is(<-refused.caller.ended, ErrGone) || !errors.Is(<-closed.called.ended, ErrGone) || time.Since(began) > timing.Beat {
			t.Errorf("it took %v", time.Since(began))
		}
		if !slices.Equal(closed.called.heard, []string{"last words"}) {
			t.Errorf("it heard %q", closed.called.heard)
		}
	})
}

// A firewall refuses calls too, but it cannot close a connection for the other end.
func TestARefusalAfterSilenceIsNoProof(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan error, 1)
		l := Open(Config{Timing: timing, Mend: func(context.Context) (net.Conn, error) { return nil, ErrGone }, Ended: func(why error) { ended <- why }})
		conn, mute := net.Pipe()
		defer mute.Close()
		l.Attach(conn)
		if why := <-ended; errors.Is(why, ErrGone) {
			t.Error(why)
		}
	})
}

func TestASuspendedEndIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan error, 1)
		l := Open(Config{Timing: timing, Mend: func(context.Context) (net.Conn, error) { return nil, nil }, Ended: func(why error) { ended <- why }})
		conn, mute := net.Pipe()
		defer mute.Close()
		l.Attach(conn)
		l.Pause(true)
		time.Sleep(time.Hour)
		if len(ended) > 0 {
			t.Fatal(<-ended)
		}
		l.Pause(false)
		if why := <-ended; errors.Is(why, ErrGone) {
			t.Errorf("silence was taken for proof: %v", why)
		}
	})
}

func TestTheSkewComesFromTheBestRecentSample(t *testing.T) {
	const ahead = time.Hour
	var s skew
	trip := func(at, out, back, drift time.Duration) time.Duration {
		s.sample(at, at+out+ahead+drift, at+out+back)
		return s.ahead - ahead
	}
	for i, c := range []struct{ got, want time.Duration }{
		{trip(0, 9*time.Millisecond, time.Millisecond, 0), 4 * time.Millisecond},
		{trip(time.Second, 50*time.Microsecond, 50*time.Microsecond, 0), 0},
		{trip(2*time.Second, 9*time.Millisecond, time.Millisecond, 0), 0},
		{trip(time.Minute, time.Millisecond, time.Millisecond, 2*time.Millisecond), 2 * time.Millisecond},
	} {
		if c.got != c.want {
			t.Errorf("sample %d leaves an error of %v, want %v", i, c.got, c.want)
		}
	}
}

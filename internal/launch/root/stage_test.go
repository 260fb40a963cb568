package root

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/launch/link"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

var timing = link.TimingFor(30 * time.Second)

// A stage is a root with launchers that have no processes.
type stage struct {
	*Root
	t        testing.TB
	sessions atomic.Uint64
	done     chan struct{}
	// card returns a rank's card.
	card func(rank int) []byte
}

func newStage(t testing.TB, c Config) *stage {
	c.Spread, c.Timing, c.Patience, c.Grace, c.Restarts, c.ReplayTries = true, timing, time.Hour, time.Second, 10, 10
	s := &stage{Root: New(c), t: t, done: make(chan struct{}), card: func(int) []byte { return []byte("card") }}
	go func() {
		defer close(s.done)
		s.Run()
	}()
	return s
}

// A puppet is a launcher whose ranks join at once, and run until they are ended or told to succeed.
type puppet struct {
	protocol.Direct
	stage    *stage
	session  uint64
	silent   atomic.Bool
	messages atomic.Int64 // to it and from it
	bytes    atomic.Int64 // to it

	mu      sync.Mutex
	plan    protocol.Plan
	alive   map[int]protocol.Birth
	said    string
	signals []syscall.Signal
	final   atomic.Bool
	finish  *protocol.Finish
}

// join adds a launcher, whose id is one more than its number.
func (s *stage) join(number int) *puppet { return s.admit(launcher(number)) }

func (s *stage) admit(l protocol.Launcher) *puppet {
	p := &puppet{stage: s, session: s.sessions.Inc(), alive: make(map[int]protocol.Birth)}
	s.Admit(protocol.Join{Session: p.session, Launcher: l}, p)
	return p
}

func launcher(number int) protocol.Launcher {
	return protocol.Launcher{ID: uint64(number + 1), Host: fmt.Sprint("node", number), Addresses: []string{fmt.Sprintf("10.0.%d.%d:1", number/256, number%256)}, Machine: number}
}

func (s *stage) joinAll(launchers int) []*puppet {
	all := make([]*puppet, launchers)
	for number := range all {
		all[number] = s.join(number)
	}
	return all
}

func (p *puppet) InTouch() bool         { return !p.silent.Load() }
func (p *puppet) Flush(context.Context) {}

func (p *puppet) report(m protocol.Message) {
	p.messages.Inc()
	p.stage.Hear(p.session, m)
}

func (p *puppet) Send(parcel *protocol.Parcel) {
	if p.silent.Load() {
		return
	}
	p.messages.Inc()
	p.bytes.Add(int64(len(parcel.Bytes())))
	p.mu.Lock()
	defer p.mu.Unlock()
	switch m := parcel.Message.(type) {
	case protocol.Plan:
		p.plan = m
		p.report(protocol.Ready{})
	case protocol.Start:
		p.start(m.Births)
	case protocol.End:
		if m.SpareDeparting {
			p.report(protocol.Departing{})
		}
		p.exit(143)
	case protocol.Signal:
		p.signals = append(p.signals, m.Signal)
	case protocol.Final:
		p.final.Store(true)
	case protocol.Say:
		p.said += m.Text
	case protocol.Finish:
		p.finish = &m
		p.stage.Lose(p.session, link.ErrGone)
	}
}

func (p *puppet) start(births []protocol.Birth) {
	if births == nil {
		for i := range p.plan.Count {
			births = append(births, protocol.Birth{Rank: p.plan.First + i})
		}
	}
	var cards protocol.Cards
	for _, b := range births {
		p.alive[b.Rank] = b
		cards.Ranks, cards.Cards = append(cards.Ranks, b.Rank), append(cards.Cards, p.stage.card(b.Rank))
	}
	p.report(protocol.Spawned{})
	p.report(cards)
}

func (p *puppet) exit(code int) {
	for rank, b := range p.alive {
		if code == 0 {
			p.report(protocol.Left{Rank: rank})
		}
		p.report(protocol.Exited{Rank: rank, Code: code, Spared: code == 0})
		p.report(protocol.Drained{Birth: b})
	}
	clear(p.alive)
}

func (p *puppet) succeed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.InTouch() {
		p.exit(0)
	}
}

// crashOne has the launcher's first rank die, if that is running.
func (p *puppet) crashOne() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b, ok := p.alive[p.plan.First]; ok && p.InTouch() {
		delete(p.alive, b.Rank)
		p.report(protocol.Exited{Rank: b.Rank, Code: 137, Spared: true, Struck: true})
		p.report(protocol.Drained{Birth: b})
	}
}

// succeed has the ranks of the launchers close and exit, and waits for the root.
func (s *stage) succeed(all ...*puppet) {
	for _, p := range all {
		p.succeed()
	}
	<-s.done
	if f := all[0].finish.Failure; f != nil {
		s.t.Errorf("the job failed: %v\n%s", f, all[0].said)
	}
}

// fails waits for the root, which must have told its own launcher of a failure.
func (s *stage) fails(own *puppet, want string) {
	s.t.Helper()
	<-s.done
	if f := own.finish.Failure; f == nil || !strings.Contains(f.Error(), want) {
		s.t.Errorf("got %v, want %q\n%s", f, want, own.said)
	}
}

// cutOff has the links of some launchers fall silent, and waits until they have ended.
func (s *stage) cutOff(some ...*puppet) {
	for _, p := range some {
		p.silent.Store(true)
	}
	time.Sleep(timing.Silence)
	for _, p := range some {
		s.Lose(p.session, fmt.Errorf("has been silent for %v", timing.Silence))
	}
}

func (p *puppet) running() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.alive)
}

package fabric_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/sim/coro"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
)

// A sink notes what it is told.
type sink struct {
	btl.Sink
	frames  []string
	done    int
	onFrame func()
}

func (s *sink) Frame(_ int, header, payload []byte) {
	s.frames = append(s.frames, string(header)+string(payload))
	if s.onFrame != nil {
		s.onFrame()
	}
}
func (s *sink) Done(btl.Token, error) { s.done++ }
func (s *sink) Wake()                 {}

// A pair is two ranks on a borrowing rail, driven by one goroutine.
type pair struct {
	*coro.Process
	a, b   btl.Module
	as, bs sink
}

func runPair(polled bool, script func(*pair)) error {
	loop := coro.NewLoop(1)
	defer loop.Release()
	p := &pair{Process: loop.NewProcess("both")}
	net := fabric.New(loop, fabric.Shape{Rails: []fabric.Rail{{Capacity: 4, Borrow: 1, Memory: true, Info: btl.Info{
		Latency: time.Microsecond, Bandwidth: 1e9, Delivery: btl.Durable, SharesMemory: true, Polled: polled, MaxPayload: 128,
	}}}}, []*coro.Process{p.Process, p.Process})
	open := func(rank int, s *sink) btl.Module {
		modules, _ := net.Transport().Open(context.Background(), &btl.Config{Rank: rank, Size: 2})
		modules[0].Start(s)
		modules[0].AddPeers([]btl.Peer{{Rank: 1 - rank}})
		return modules[0]
	}
	p.Go(func() {
		p.a, p.b = open(0, &p.as), open(1, &p.bs)
		script(p)
		p.a.Close()
		p.b.Close()
	})
	return loop.Run(time.Minute, 1000)
}

func (p *pair) send(payload []byte) {
	_, _ = p.a.Send(1, &btl.Frame{Header: []byte("h"), Payload: payload}) // an error fails the run
}

func (p *pair) settle() {
	p.Sleep(time.Second)
	if p.a.Info().Polled {
		p.b.Poll()
		p.a.Poll()
	}
}

func TestADurableFrameOutlivesAReset(t *testing.T) {
	for _, polled := range []bool{true, false} {
		err := runPair(polled, func(p *pair) {
			p.send([]byte("ello"))
			p.a.Reset(1)
			p.settle()
			if len(p.bs.frames) != 1 || p.bs.frames[0] != "hello" || p.as.done != 1 {
				t.Errorf("got %q, and %d loans back", p.bs.frames, p.as.done)
			}
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestBreachesOfTheContractAreReported(t *testing.T) {
	nest := func(p *pair) {
		p.bs.onFrame = p.b.Flush
		p.send(nil)
		p.settle()
	}
	for _, c := range []struct {
		want   string
		polled bool
		script func(*pair)
	}{
		{"Flush during Poll", true, nest},
		{"Flush inside a call to the sink", false, nest},
		{"Poll of an event-driven module", false, func(p *pair) { p.a.Poll() }},
		{"Send after Close", true, func(p *pair) { p.a.Close(); p.send(nil) }},
		{"does not reach", true, func(p *pair) { p.a.RemovePeer(1); p.send(nil) }},
		{"added twice", true, func(p *pair) { p.a.AddPeers([]btl.Peer{{Rank: 1}}) }},
		{"with a limit of 128", true, func(p *pair) { p.send(make([]byte, 129)) }},
		{"changed before they were handed back", true, func(p *pair) {
			buf := []byte{1}
			p.send(buf)
			buf[0]++
			p.settle()
		}},
		{"taken back while rank 1 was copying", true, func(p *pair) {
			key, _ := p.a.Memory().Register([]byte{1}, btl.Readable)
			if err := p.b.Memory().Get(0, []byte{0}, key, 0, 0); err != nil {
				t.Error(err)
			}
			p.a.Memory().Deregister(key)
			p.settle()
		}},
	} {
		if err := runPair(c.polled, c.script); !errors.Is(err, fabric.ErrContract) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want a breach: %s", err, c.want)
		}
	}
}

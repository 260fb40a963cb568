package contract

import (
	"bytes"
	"net"
	"runtime"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

// A relay stands between two ranks, as a link that the case controls. It passes bytes on
// in pieces, each what one read gave, and counts those of both directions together.
type relay struct {
	relayPlan
	to door

	pieces  atomic.Int64
	reached chan struct{} // closed when it stops
	resumed chan struct{}
	resume  func()
	flip    atomic.Int64 // if positive, the place of a byte to change in what next goes to the acceptor
	// lastSent is the last piece that went to the acceptor. If stopBefore is not nil,
	// that direction waits for resume where those bytes next come.
	lastSent, stopBefore atomic.Pointer[[]byte]

	running sync.WaitGroup
	mu      sync.Mutex
	conns   []net.Conn
	closed  bool
}

type relayPlan struct {
	// trickle has bytes pass a few at a time.
	trickle bool
	// stopAt, if positive, is the piece at which its direction waits for resume.
	stopAt int64
	// halfway has the first half of that piece pass.
	halfway bool
}

// relayed returns two ranks of which a dials b through a relay. Cards are opaque, so the
// relay listens where a twin of b did, and a is given the twin's cards.
func (r *rig) relayed(plan relayPlan) (a, b *end, l *relay) {
	a = r.join(0)
	twin, twinDoors := r.joinWithDoors(1)
	seen := twin.peer()
	twin.close() // nothing is opened now until the relay listens, since it could be given this address
	write(r, &a.to(twin).harmed, false)
	if len(twinDoors) != 1 || twinDoors[0].Network() != "tcp" && twinDoors[0].Network() != "unix" {
		r.t.Skipf("the module does not listen on one stream socket")
	}
	listener, err := new(net.ListenConfig).Listen(r.t.Context(), twinDoors[0].Network(), twinDoors[0].String())
	if err != nil {
		r.t.Skipf("cannot listen where a closed module had: %v", err)
	}
	l = &relay{relayPlan: plan, reached: make(chan struct{}), resumed: make(chan struct{})}
	l.resume = sync.OnceFunc(func() { close(l.resumed) })
	r.t.Cleanup(func() {
		write(r, &r.closing, true)
		listener.Close()
		l.close()
	})
	before := r.descriptors()
	b, err = r.tryOpen(r.config(1))
	if err != nil {
		r.t.Skipf("a rank has only one address: %v", err)
	}
	b.start()
	doors := r.doorsSince(before)
	if len(doors) != 1 || a.add(seen) != nil {
		r.t.Skipf("a rank cannot be reached at its twin's address")
	}
	b.mustAdd(a)
	l.to = doors[0]
	l.running.Go(func() { l.serve(listener) })
	return a, b, l
}

// needRelay skips the case unless a path works through a relay that does nothing. It
// does not if a card holds more than an address, or a connection more than bytes.
func (r *rig) needRelay() {
	const why = "a path cannot be led through a relay: "
	if r.subject.LibraryListens || r.Info.SharesMemory {
		r.t.Skipf(why + "its connections are a library's, or only set it up")
	}
	trial := check.Run(r.t.Context(), 10*r.patience(), func(t *check.T) {
		job := r.newRig(t)
		a, b, l := job.relayed(relayPlan{})
		job.greet(a, b)
		if l.pieces.Load() == 0 {
			t.Skipf("it went round the relay")
		}
	})
	if trial.Status != check.Pass {
		r.t.Skipf(why+"%.200s", trial.Detail)
	}
}

func (l *relay) serve(listener net.Listener) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial(l.to.Network(), l.to.String())
		if err != nil {
			near.Close()
			continue
		}
		l.mu.Lock()
		l.conns = append(l.conns, near, far)
		closed := l.closed
		l.mu.Unlock()
		if closed {
			l.cut()
			return
		}
		l.running.Go(func() { l.pass(near, far, true) })
		l.running.Go(func() { l.pass(far, near, false) })
	}
}

func (l *relay) pass(from, to net.Conn, toAcceptor bool) {
	defer from.Close()
	defer to.Close()
	buf := make([]byte, 32<<10)
	for passed := 0; ; {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		piece := buf[:n]
		if stop := l.inspect(piece, toAcceptor); stop >= 0 {
			_, _ = to.Write(piece[:stop]) // the next write fails too
			piece = piece[stop:]
			close(l.reached)
			<-l.resumed
		}
		for len(piece) > 0 {
			size := len(piece)
			if l.trickle {
				size = min(size, trickleSize(passed))
			}
			if _, err := to.Write(piece[:size]); err != nil {
				return
			}
			piece, passed = piece[size:], passed+size
			// A sleep would take a millisecond.
			for start := time.Now(); l.trickle && time.Since(start) < 20*time.Microsecond; {
				runtime.Gosched()
			}
		}
	}
}

// inspect counts a piece, and may change it. It returns where in it to stop, or -1.
func (l *relay) inspect(piece []byte, toAcceptor bool) (stop int) {
	if l.pieces.Inc() == l.stopAt {
		if l.halfway {
			return len(piece) / 2
		}
		return 0
	}
	if !toAcceptor {
		return -1
	}
	if place := int(l.flip.Swap(0)); place > 0 {
		piece[(place-1)%len(piece)] ^= 1 << (place % 8)
	}
	l.lastSent.Store(new(bytes.Clone(piece)))
	mark := l.stopBefore.Load()
	if mark == nil {
		return -1
	}
	stop = bytes.Index(piece, *mark)
	if stop >= 0 && !l.stopBefore.CompareAndSwap(mark, nil) {
		return -1
	}
	return stop
}

// trickleSize cuts a handshake and the first frames everywhere, and then goes faster.
func trickleSize(passed int) int {
	switch {
	case passed < 1500:
		return 1
	case passed < 6000:
		return 7
	}
	return 1000 + passed%977
}

// stopped reports whether the relay has come to where it stops.
func (l *relay) stopped() bool {
	select {
	case <-l.reached:
		return true
	default:
		return false
	}
}

// cut resets every connection. Later ones pass.
func (l *relay) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // it may have ended already
		}
		conn.Close()
	}
	l.conns = nil
	l.resume()
}

func (l *relay) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.cut()
	l.running.Wait()
}

package stream

import (
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl/socket"
)

const (
	// pumpLimit bounds each of a pump's buffers. Its reader starts with pumpStart.
	pumpStart, pumpLimit = 4 << 10, 256 << 10
	// lastWords is how long, after a write has failed, a read may find nothing
	// before the pump gives up on the rest of the input.
	lastWords = 250 * time.Millisecond
)

// A pump is a wire made of a connection that blocks, and a goroutine for each
// direction. Those touch only the pump's own buffers, so a loan never waits for them.
type pump struct {
	conn    io.ReadWriteCloser
	shelf   *shelf
	running *sync.WaitGroup
	rank    int
	mail    *mailbox

	closed   chan struct{}
	queued   chan struct{} // there is something in out
	consumed chan struct{} // in is empty again
	reads    atomic.Uint64 // odd during a read of conn

	mu      sync.Mutex
	in      []byte // read, and not yet consumed
	err     error  // follows in
	out     []byte // accepted, and not yet taken by the writer
	writing int    // bytes that the writer has taken
	short   bool   // a write fell short, so the module awaits room
}

// newPump starts the writer. The caller starts a reader, with relaying or decoding.
func newPump(conn io.ReadWriteCloser, s *shelf, running *sync.WaitGroup, rank int, mail *mailbox) *pump {
	p := &pump{
		conn: conn, shelf: s, running: running, rank: rank, mail: mail,
		closed: make(chan struct{}), queued: make(chan struct{}, 1), consumed: make(chan struct{}, 1),
	}
	running.Go(p.writeLoop)
	return p
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (p *pump) read(a, b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.in) == 0 {
		return 0, p.err
	}
	n := copy(a, p.in)
	n += copy(b, p.in[n:])
	p.in = p.in[n:]
	if len(p.in) == 0 {
		signal(p.consumed)
	}
	if len(p.in) > 0 || p.err != nil {
		p.mail.post(p.rank)
	}
	return n, nil
}

// write never fails. The failure comes from read, after all that had arrived.
func (p *pump) write(a, b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := len(a) + len(b)
	n := min(all, pumpLimit-len(p.out))
	a = a[:min(n, len(a))]
	p.out = append(append(p.shelf.grow(p.out, n), a...), b[:n-len(a)]...)
	p.short = n < all
	signal(p.queued)
	return n, nil
}

func (p *pump) undelivered() int {
	p.mu.Lock()
	n := len(p.out) + p.writing
	p.mu.Unlock()
	var inner io.Closer = p.conn
	if c, ok := inner.(interface{ NetConn() net.Conn }); ok {
		inner = c.NetConn() // As under TLS.
	}
	if c, ok := inner.(syscall.Conn); ok {
		if raw, err := c.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { n += socket.FD(fd).Undelivered() }) // If it is closed, nothing waits.
		}
	}
	return n
}

func (p *pump) close() {
	close(p.closed)
	p.running.Go(func() { p.conn.Close() })
}

func (p *pump) writeLoop() {
	for {
		select {
		case <-p.queued:
		case <-p.closed:
			return
		}
		p.mu.Lock()
		batch, short := p.out, p.short
		p.out, p.writing, p.short = nil, len(batch), false
		p.mu.Unlock()
		if short {
			p.mail.post(p.rank)
		}
		if len(batch) > 0 {
			if _, err := p.conn.Write(batch); err != nil {
				p.endAfterInput(err)
				return
			}
		}
		p.shelf.put(batch)
		p.mu.Lock()
		p.writing = 0
		p.mu.Unlock()
	}
}

// endAfterInput ends the pump once its reader has run dry. As a rule the reader
// meets the same failure first.
func (p *pump) endAfterInput(err error) {
	for {
		before := p.reads.Load()
		select {
		case <-time.After(lastWords):
		case <-p.closed:
			return
		}
		if before%2 == 1 && p.reads.Load() == before {
			p.end(err)
			return
		}
	}
}

func (p *pump) end(err error) {
	p.mu.Lock()
	if p.err == nil {
		p.err = err
	}
	p.mu.Unlock()
	p.mail.post(p.rank)
}

func (p *pump) readConn(b []byte) (int, error) {
	p.reads.Inc()
	defer p.reads.Inc()
	return p.conn.Read(b)
}

// relaying starts a reader that leaves the bytes for read.
func (p *pump) relaying() *pump {
	p.running.Go(func() {
		for size := pumpStart; ; {
			buf := p.shelf.get(size)[:size]
			n, err := p.readConn(buf)
			if n > 0 && !p.relay(buf[:n]) {
				return
			}
			p.shelf.put(buf)
			switch {
			case err != nil:
				p.end(err)
				return
			case n == size:
				size = min(2*size, pumpLimit)
			case n < size/4:
				size = max(size/2, pumpStart)
			}
		}
	})
	return p
}

// relay waits until read has taken data, or reports that the pump was closed first.
func (p *pump) relay(data []byte) bool {
	p.mu.Lock()
	p.in = data
	p.mu.Unlock()
	p.mail.post(p.rank)
	select {
	case <-p.consumed:
		return true
	case <-p.closed:
		return false
	}
}

// decoding starts a reader that hands frames up itself, and leaves for read only
// the error that ends them.
func (p *pump) decoding(to receiver, maxPayload int) *pump {
	const size = 2 * pumpStart
	in := &intake{to: gate{to, p.closed}, shelf: p.shelf, maxPayload: maxPayload, scratch: p.shelf.get(size)[:size]}
	p.running.Go(func() {
		d := decoder{intake: in, from: p.rank}
		defer d.release()
		for {
			buf, rest := d.space()
			if len(buf) == 0 {
				buf = rest
			}
			n, err := p.readConn(buf)
			if damage := d.filled(n); damage != nil {
				err = damage
			}
			if err != nil {
				p.end(err)
				return
			}
		}
	})
	return p
}

// A gate lets frames through until it is shut.
type gate struct {
	receiver
	shut <-chan struct{}
}

func (g gate) Frame(from int, header, payload []byte) {
	select {
	case <-g.shut:
	default:
		g.receiver.Frame(from, header, payload)
	}
}

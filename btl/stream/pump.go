package stream

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"go.uber.org/atomic"
)

const (
	// pumpLimit bounds each of a pump's buffers. Its reader starts with pumpStart.
	pumpStart, pumpLimit = 4 << 10, 256 << 10
	// readAhead is how much a pump takes out of an opaque connection while the module is
	// not polled. It stands in for a socket's buffer, which outlives the sender's Close.
	readAhead = 2 * defaultMaxPayload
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

	hangUp func() // closes conn, once

	closed   chan struct{}
	queued   chan struct{} // there is something in out
	consumed chan struct{} // something has been taken from in
	reads    atomic.Uint64 // odd during a read of conn

	mu      sync.Mutex
	in      inbox  // read, and not yet consumed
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
		in: inbox{shelf: s}, hangUp: sync.OnceFunc(func() { closeAtOnce(conn) }),
	}
	running.Go(p.writeLoop)
	return p
}

// closeAtOnce also ends the calls that are blocked, which Close alone may not: that of a
// QUIC stream closes only the direction that writes.
func closeAtOnce(conn io.Closer) {
	if c, ok := conn.(interface{ SetDeadline(time.Time) error }); ok {
		_ = c.SetDeadline(time.Unix(1, 0)) // If this fails, Close has to do it.
	}
	conn.Close()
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
	if p.in.size == 0 {
		return 0, p.err
	}
	n := p.in.take(a)
	n += p.in.take(b)
	signal(p.consumed)
	if p.in.size > 0 || p.err != nil {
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

func (*pump) buffered() bool { return false }

func (*pump) unwritten() int { return 0 }

func (p *pump) undelivered() int {
	p.mu.Lock()
	n := len(p.out) + p.writing
	p.mu.Unlock()
	return n + undeliveredBy(socketUnder(p.conn))
}

func (p *pump) close() {
	p.running.Go(p.hangUp) // The writer still runs, so this may overlap a Wait.
	close(p.closed)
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
	if errors.Is(err, errHungUp) {
		p.hangUp() // This answers the peer's goodbye.
	}
}

func (p *pump) readConn(b []byte) (int, error) {
	p.reads.Inc()
	defer p.reads.Inc()
	return p.conn.Read(b)
}

// relaying starts a reader that leaves the bytes for read. On an opaque connection it
// reads ahead, and answers a goodbye without waiting for the module to be polled.
func (p *pump) relaying(opaque bool) *pump {
	limit := 1
	if opaque {
		limit = readAhead
	}
	p.running.Go(func() {
		var frames skimmer
		for size := pumpStart; p.awaitRoom(limit); {
			buf := p.shelf.get(size)[:size]
			n, err := p.readConn(buf)
			if opaque && frames.skim(buf[:n]) {
				err = errHungUp
			}
			p.relay(buf[:n])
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

// relay gives a buffer of the shelf's to read.
func (p *pump) relay(data []byte) {
	if len(data) == 0 {
		p.shelf.put(data)
		return
	}
	p.mu.Lock()
	p.in.add(data)
	p.mu.Unlock()
	p.mail.post(p.rank)
}

// awaitRoom waits until fewer than limit bytes are left for read, or reports that the
// pump was closed first.
func (p *pump) awaitRoom(limit int) bool {
	for {
		p.mu.Lock()
		left := p.in.size
		p.mu.Unlock()
		if left < limit {
			return true
		}
		select {
		case <-p.consumed:
		case <-p.closed:
			return false
		}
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

// A pumped connection is an opaque one whose pump was started at the end of the handshake,
// so that the peer's frames and its goodbye are taken before the module has claimed it.
type pumped struct {
	net.Conn
	pump *pump
}

func (c pumped) Close() error {
	c.pump.close()
	return nil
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

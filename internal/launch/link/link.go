// Package link carries messages between two launchers, once each and in order, over one
// connection after another. So a connection that is reset, or a network that is down for a while,
// costs a job no more than it costs its rails.
//
// Each end numbers its messages and keeps them until the other acks them. A new connection
// starts with all that are kept, and the receiver drops those that it has had.
package link

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/internal/trace"
)

// The ways in which a link ends, other than by silence. Each follows the name of the other end.
var (
	// ErrGone is proof that the process at the other end has ended, and its ranks with it.
	ErrGone = errors.New("has gone")
	// ErrForgotten means that the other end has ended the link already.
	ErrForgotten = errors.New("has given this launcher up")
)

// A Config describes one end of a link.
type Config struct {
	Timing
	// MaxMessage is the length of the longest message.
	MaxMessage int
	// Mend is called again and again while there is no connection. It may return one, or leave
	// that to [Link.Attach]. ErrForgotten ends the link. So does ErrGone, if this end has watched the other close.
	Mend func(context.Context) (net.Conn, error)
	// Deliver is given each message, and must not block. An error ends the link.
	Deliver func([]byte) error
	// Ended is called once, after the last Deliver.
	Ended func(why error)
}

// A Link is one end of a link. Its methods may be called from any goroutine.
type Link struct {
	Config
	life context.Context
	end  context.CancelCauseFunc
	// broke wakes the goroutine that mends.
	broke chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	conn    net.Conn // nil while there is none
	// kept has the messages from number acked on. The first written of them have gone over conn.
	kept     [][]byte
	acked    uint64
	written  int
	received uint64
	urgent   []frame // pings and pongs, which go before the messages
	// quiet is for how long nothing has been heard, and stalled the part of that on this connection.
	// They grow by beats, so time for which this process was stopped does not count.
	quiet, stalled time.Duration
	// ticked is the time of the last beat. blind is when this end last missed what became of the other,
	// since a connection failed or this process was stopped. It is 0 once a later ping has been answered.
	ticked, blind time.Duration
	paused        bool
	closing       bool
	skew          skew
}

// Open begins a link. Nothing is sent or heard until the first [Link.Attach].
func Open(c Config) *Link {
	l := &Link{Config: c, broke: make(chan struct{}, 1), ticked: trace.MachineTime()}
	l.changed.L = &l.mu
	l.life, l.end = context.WithCancelCause(context.Background())
	go l.beat()
	go l.mend()
	return l
}

// Attach makes conn the link's connection, in the place of any other.
func (l *Link) Attach(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		hangUp(conn)
		return
	}
	l.drop(l.conn)
	l.conn, l.written, l.stalled, l.urgent = conn, 0, 0, []frame{{kind: ping}}
	go l.read(conn)
	go l.write(conn)
}

// Send queues a message, which must not change afterwards. It never waits.
func (l *Link) Send(message []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() == nil {
		l.kept = append(l.kept, message)
		l.changed.Broadcast()
	}
}

// Flush waits until the other end has had all that was sent, the link has ended, or ctx has.
func (l *Link) Flush(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer context.AfterFunc(ctx, func() { l.change(func() {}) })()
	sent := l.acked + uint64(len(l.kept))
	for pinged := false; l.acked < sent && l.life.Err() == nil && ctx.Err() == nil; {
		if !pinged && l.written == len(l.kept) {
			pinged, l.urgent = true, append(l.urgent, frame{kind: ping}) // the pong has the ack
			l.changed.Broadcast()
		}
		l.changed.Wait()
	}
}

// Pause says whether the other end may be suspended. Its silence then counts only while there is no connection.
func (l *Link) Pause(paused bool) { l.change(func() { l.paused = paused }) }

// InTouch reports whether the other end has been heard of late.
func (l *Link) InTouch() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conn != nil && l.quiet < l.Stall
}

// Ahead returns by how much the other machine's monotonic clock is ahead of this one's.
func (l *Link) Ahead() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.skew.ahead
}

// Close sends what is queued and says goodbye, if that can be done soon. The other end sees ErrGone.
func (l *Link) Close() {
	defer l.Abandon()
	l.change(func() { l.closing = true })
	if l.InTouch() {
		select {
		case <-l.life.Done():
		case <-time.After(l.Stall):
		}
	}
}

// Abandon ends the link without a word.
func (l *Link) Abandon() { l.end(net.ErrClosed) }

func (l *Link) change(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
	l.changed.Broadcast()
}

// drop closes conn if it is the link's connection. The caller holds mu.
func (l *Link) drop(conn net.Conn) {
	if conn == nil || conn != l.conn {
		return
	}
	hangUp(conn)
	l.conn = nil
	l.changed.Broadcast()
	if l.closing { // the other end hangs up when it has read the goodbye
		l.Abandon()
		return
	}
	select {
	case l.broke <- struct{}{}:
	default:
	}
}

// hangUp closes a connection without waiting, which TLS would do to send its own goodbye.
func hangUp(conn net.Conn) {
	if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secured.NetConn()
	}
	conn.Close()
}

// beat pings and counts the silence, for as long as the link lasts.
func (l *Link) beat() {
	ticker := time.NewTicker(l.Beat)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			l.change(l.tick)
		case <-l.life.Done():
			l.change(func() {
				l.drop(l.conn)
				l.kept = nil
			})
			l.Ended(context.Cause(l.life))
			return
		}
	}
}

// sawAll reports whether this end has missed nothing of the other's fate. If it has, a refused call proves
// little: a firewall may be refusing, or the other end may have finished its job. The caller holds mu.
func (l *Link) sawAll() bool {
	now := trace.MachineTime()
	if now-l.ticked > l.Stall {
		l.blind = now
	}
	l.ticked = now
	return l.blind == 0
}

func (l *Link) tick() {
	l.sawAll()
	if l.paused && l.conn != nil {
		return
	}
	l.quiet += l.Beat
	l.stalled += l.Beat
	switch {
	case l.quiet > l.Silence:
		l.end(fmt.Errorf("has been silent for %v", l.Silence))
	case l.stalled > l.Stall && l.conn != nil:
		l.blind = l.ticked
		l.drop(l.conn)
	case len(l.urgent) == 0:
		l.urgent = append(l.urgent, frame{kind: ping})
	}
}

func (l *Link) mend() {
	broken := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.conn == nil
	}
	watched := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.conn == nil && l.sawAll()
	}
	for {
		select {
		case <-l.broke:
		case <-l.life.Done():
			return
		}
		for l.life.Err() == nil && broken() {
			conn, err := l.Mend(l.life)
			switch {
			case conn != nil:
				l.Attach(conn)
			case errors.Is(err, ErrGone) && watched(), errors.Is(err, ErrForgotten) && broken():
				l.end(err)
			default:
				select {
				case <-time.After(l.Beat / 4):
				case <-l.life.Done():
				}
			}
		}
	}
}

// A listening connection tells its link of every byte, since a long message may take many beats.
type listening struct {
	net.Conn
	link *Link
}

func (c listening) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.link.mu.Lock()
		c.link.quiet, c.link.stalled = 0, 0
		c.link.mu.Unlock()
	}
	return n, err
}

func (l *Link) read(conn net.Conn) {
	r := bufio.NewReader(listening{conn, l})
	for {
		f, err := readFrame(r, l.MaxMessage)
		now := trace.MachineTime()
		if err != nil {
			l.change(func() {
				// Only the other machine can close a connection in good order. A firewall can reset one.
				if conn == l.conn && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
					l.blind = now
				}
				l.drop(conn)
			})
			return
		}
		l.change(func() {
			if conn == l.conn && l.life.Err() == nil {
				l.hear(f, now)
			}
		})
	}
}

// hear acts on a frame. The caller holds mu.
func (l *Link) hear(f frame, now time.Duration) {
	if f.ack > l.acked {
		n := int(min(f.ack-l.acked, uint64(len(l.kept))))
		clear(l.kept[:n])
		l.kept, l.acked, l.written = l.kept[n:], l.acked+uint64(n), max(l.written-n, 0)
	}
	switch {
	case f.kind == data && f.word == l.received:
		l.received++
		if err := l.Deliver(f.body); err != nil {
			l.end(fmt.Errorf("could not be understood: %w", err))
		}
	case f.kind == ping:
		l.urgent = append(l.urgent, frame{kind: pong, word: f.word})
	case f.kind == pong && len(f.body) == 8:
		l.skew.sample(time.Duration(f.word), time.Duration(binary.LittleEndian.Uint64(f.body)), now)
		if time.Duration(f.word) > l.blind {
			l.blind = 0
		}
		if l.skew.samples < firstSamples {
			l.urgent = append(l.urgent, frame{kind: ping})
		}
	case f.kind == goodbye:
		l.end(ErrGone)
	}
}

func (l *Link) write(conn net.Conn) {
	w := bufio.NewWriter(conn)
	for frames := l.take(conn); frames != nil; frames = l.take(conn) {
		for _, f := range frames {
			_ = f.write(w) // Flush reports the error
		}
		// After an error the reader may still have the other end's last words to read, and then fails too.
		if w.Flush() != nil || frames[len(frames)-1].kind == goodbye {
			return
		}
	}
}

// take waits for frames to write to conn, and returns nil once that is not the link's.
func (l *Link) take(conn net.Conn) []frame {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn == l.conn && len(l.urgent) == 0 && l.written == len(l.kept) && !l.closing {
		l.changed.Wait()
	}
	if conn != l.conn {
		return nil
	}
	frames, now := l.urgent, uint64(trace.MachineTime())
	l.urgent = nil
	for i := range frames {
		if frames[i].kind == ping {
			frames[i].word = now
		} else {
			frames[i].body = binary.LittleEndian.AppendUint64(nil, now)
		}
	}
	for ; l.written < len(l.kept); l.written++ {
		frames = append(frames, frame{kind: data, word: l.acked + uint64(l.written), body: l.kept[l.written]})
	}
	if l.closing {
		frames = append(frames, frame{kind: goodbye})
	}
	for i := range frames {
		frames[i].ack = l.received
	}
	l.changed.Broadcast()
	return frames
}

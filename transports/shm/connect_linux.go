package shm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl/handshake"
)

const (
	// connectTimeout bounds the proof of the key. It is generous, since
	// hundreds of ranks may be calling each other on a few processors.
	connectTimeout = 30 * time.Second
	// addTimeout is how long a peer gets to add a rank that is calling it.
	addTimeout = 2 * time.Second

	firstPause, lastPause = time.Millisecond, 100 * time.Millisecond
)

// The reasons for turning away a rank that has proved the key.
var (
	refusedUnknown = handshake.Refusal{Reason: "it has not added this rank", Retry: true}
	refusedBusy    = handshake.Refusal{Reason: "it has another link to this rank", Retry: true}
	refusedBarred  = handshake.Refusal{Reason: "it has removed this rank"}
)

// dial starts to connect to c, unless that is under way already. The module later gets
// news of the link, or of the failure to make one.
func (s *switchboard) dial(c *contact) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.dialling {
		return
	}
	c.dialling = true
	s.work.Go(func() {
		if err := s.redial(c); err != nil {
			s.mu.Lock()
			c.dialling = false
			s.mu.Unlock()
			s.post(news{kind: dialFailed, peer: c.peer, err: fmt.Errorf("connecting to rank %d: %w", c.id.Rank, err)})
		}
	})
}

// redial calls c again and again until the two are linked, whichever of them made the call
// that got through.
func (s *switchboard) redial(c *contact) error {
	ctx, cancel := context.WithTimeout(s.ctx, connectTimeout)
	defer cancel()
	began := time.Now()
	for pause := firstPause; ; {
		s.mu.Lock()
		phase := c.phase
		c.dialling = phase != linked && !c.barred
		wanted := c.dialling
		s.mu.Unlock()
		if !wanted {
			return nil
		}

		var err error = &refusedBusy
		if phase == apart {
			if err = s.call(ctx, c); err == nil {
				continue
			}
		}
		again := errors.Is(err, unix.EAGAIN) // Its backlog is full.
		if refusal, ok := errors.AsType[*handshake.Refusal](err); ok {
			again = refusal.Retry && (*refusal != refusedUnknown || time.Since(began) < addTimeout)
		}
		if !again || !backOff(ctx, &pause) {
			return err
		}
	}
}

// call makes one attempt at a link.
func (s *switchboard) call(ctx context.Context, c *contact) error {
	dialled, err := new(net.Dialer).DialContext(ctx, "unix", c.address)
	if err != nil {
		return err
	}
	l, err := newLink(dialled, c)
	if err == nil {
		_, err = handshake.Dial(ctx, dialled, s.key, handshake.Hello{From: s.self, To: c.id})
	}
	if err == nil {
		s.mu.Lock()
		if c.phase == apart {
			c.phase = joining
		} else {
			err = &refusedBusy
		}
		s.mu.Unlock()
	}
	if err != nil {
		dialled.Close()
		return err
	}
	return s.join(l)
}

// answer takes a call from a rank that has proved the key.
func (s *switchboard) answer(ctx context.Context, r *handshake.Request) {
	l, err := newLink(r.Conn, nil)
	if err != nil {
		s.sink.Refused(err)
		r.Refuse(ctx, handshake.Refusal{Reason: "it runs as another user"})
		return
	}
	var refusal *handshake.Refusal
	l.contact, refusal = s.admit(r.From)
	if refusal != nil {
		if !refusal.Retry {
			s.sink.Refused(fmt.Errorf("%v has been removed", r.From))
		}
		r.Refuse(ctx, *refusal)
		return
	}
	if _, err = r.Admit(ctx, 0); err != nil {
		err = errors.Join(err, s.release(l))
	} else {
		err = s.join(l)
	}
	// The caller reports the failure, but only this end may know its cause.
	if err != nil && ctx.Err() == nil && !hungUp(err) {
		s.log.Warn("shm: a peer's call failed", "peer", r.From.Rank, "error", err)
	}
}

// hungUp reports whether the other end has left the call, as a rank does that closes meanwhile.
func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET)
}

// admit returns the contact for a rank that is calling, or the reason why its call cannot
// be taken now.
func (s *switchboard) admit(from handshake.Identity) (*contact, *handshake.Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c := s.contacts[from.Rank]; {
	case c == nil || from.Incarnation > c.id.Incarnation:
		return nil, &refusedUnknown
	case c.barred || from != c.id:
		return nil, &refusedBarred
	case c.phase != apart || c.dialling && s.self.Rank < from.Rank:
		return nil, &refusedBusy
	default:
		c.phase = joining
		return c, nil
	}
}

// join opens a link whose ends have proved themselves, or releases it.
func (s *switchboard) join(l *link) error {
	if err := s.exchange(l); err != nil {
		return errors.Join(err, s.release(l))
	}
	s.mu.Lock()
	l.contact.phase = linked
	s.mu.Unlock()
	s.post(news{kind: linkOpened, link: l})
	s.work.Go(func() { s.watch(l) })
	return nil
}

// exchange is the same at both ends: each sends a hello, maps the other's
// segment, and says so with one byte. That byte is a promise to read the ring,
// and to hang up only after setting a flag. So nothing here has a deadline: if
// one end gave up after promising, the other would take it for dead.
func (s *switchboard) exchange(l *link) error {
	if err := s.assign(l); err != nil {
		return err
	}
	if err := sendHello(s.ctx, l.conn, s.home, l.slot); err != nil {
		return err
	}
	h, segment, heap, err := receiveHello(l.conn)
	if err != nil {
		return err
	}
	if err := l.attach(s.home, h, segment, heap); err != nil {
		return err
	}
	var promise [1]byte
	if _, err := l.conn.Write(promise[:]); err != nil {
		return err
	}
	_, err = io.ReadFull(l.conn, promise[:])
	return err
}

// backOff pauses, for longer each time, and reports false if ctx ends first.
func backOff(ctx context.Context, pause *time.Duration) bool {
	select {
	case <-time.After(*pause):
		*pause = min(2**pause, lastPause)
		return true
	case <-ctx.Done():
		return false
	}
}

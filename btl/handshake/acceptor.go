package handshake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	defaultTimeout    = 5 * time.Second
	defaultMaxPending = 256

	// grace is how long a handshake is safe from eviction. Meanwhile newcomers
	// wait in the kernel's backlog, so a burst of them cannot push out a real
	// peer before it has had time to answer.
	grace = 100 * time.Millisecond

	minBackoff, maxBackoff = 5 * time.Millisecond, 500 * time.Millisecond

	// maxFailures is how often in a row Accept may fail before the listener counts as
	// broken. One that opens a stream for each caller fails whenever a caller gives up,
	// with an error that may look just like that of a closed listener.
	maxFailures = 100
)

var (
	errSilent  = errors.New("the dialler did not prove itself in time")
	errEvicted = errors.New("the dialler had not proved itself, and its place was needed")
)

// An Acceptor shakes hands with whoever connects to a listener, in bounded time
// and memory. Its functions are called from many goroutines at once.
type Acceptor struct {
	Key  [32]byte
	Self Identity
	// Timeout bounds a dialler's time to prove itself. The default is 5 s.
	Timeout time.Duration
	// MaxPending bounds the connections that have yet to prove themselves. The
	// oldest makes way for a new one. The default is 256.
	MaxPending int

	// Handle answers a request, and owns its connection. It has a goroutine to
	// itself, and must return soon after ctx, which is that of Serve, ends.
	Handle func(ctx context.Context, r *Request)
	// Refused, if not nil, is told of each connection that failed to prove itself.
	Refused func(why error)
	// Stalled, if not nil, is told each time that accepting fails for a passing
	// reason, such as a lack of descriptors, and will be tried again.
	Stalled func(why error)
}

// Serve accepts connections until ctx ends, when it returns nil, or until the
// listener fails for good. It closes the listener, and returns only after every
// call of Handle has.
func (a *Acceptor) Serve(ctx context.Context, l net.Listener) error {
	if a.Handle == nil {
		l.Close()
		return errors.New("handshake: an Acceptor needs a Handle function")
	}
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	handlers.Go(func() {
		<-ctx.Done()
		l.Close()
	})

	waiting := &pendingSet{places: make(chan struct{}, cmp.Or(max(a.MaxPending, 0), defaultMaxPending))}
	backoff, failures := minBackoff, 0
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			backoff, failures = minBackoff, 0
			p := waiting.enter(ctx)
			handlers.Go(func() { a.greet(ctx, conn, p) })
		case ctx.Err() != nil:
			return nil
		case !passing(err):
			failures++
			if failures == maxFailures {
				return err
			}
		default:
			if a.Stalled != nil {
				a.Stalled(err)
			}
			waiting.evict() // A stranger may hold the descriptor that is lacking.
			select {
			case <-time.After(backoff):
			case <-ctx.Done():
				return nil
			}
			backoff = min(2*backoff, maxBackoff)
		}
	}
}

func (a *Acceptor) greet(ctx context.Context, conn net.Conn, p *pending) {
	limited, cancel := context.WithTimeoutCause(p.ctx, cmp.Or(max(a.Timeout, 0), defaultTimeout), errSilent)
	defer cancel()
	r, err := accept(limited, conn, a.Key, a.Self)
	if err == nil {
		p.leave()
		a.Handle(ctx, r)
		return
	}
	defer p.leave()
	defer conn.Close()
	if a.Refused != nil && ctx.Err() == nil {
		a.Refused(fmt.Errorf("connection from %v: %w", conn.RemoteAddr(), err))
	}
	if answered(err) {
		awaitHangUp(limited, conn)
	}
}

// passing reports whether a listener may work again after err. Besides a lack
// of resources, Linux's accept returns the new connection's own network errors.
func passing(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && errno != syscall.EBADF && errno != syscall.EINVAL && errno != syscall.ENOTSOCK
}

// A pendingSet holds the handshakes whose diallers have yet to prove the key.
type pendingSet struct {
	places chan struct{} // one element for each handshake that has not ended

	mu         sync.Mutex
	handshakes []*pending // oldest first, without those evicted
}

// A pending is one handshake in a pendingSet. Its context ends when it is evicted.
type pending struct {
	set    *pendingSet
	since  time.Time
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// enter waits for a free place, and takes it for a new handshake. It needs no other way
// out when ctx ends, since every pending handshake then gives up its place.
func (s *pendingSet) enter(ctx context.Context) *pending {
	for placed := false; !placed; {
		select {
		case s.places <- struct{}{}:
			placed = true
			continue
		default:
		}
		select {
		case s.places <- struct{}{}:
			placed = true
		case <-time.After(s.evict()):
		}
	}
	p := &pending{set: s, since: time.Now()}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handshakes = append(s.handshakes, p)
	return p
}

// evict ends the oldest handshake if it has had its grace, and returns how long
// to wait before trying again.
func (s *pendingSet) evict() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.handshakes) > 0 {
		if left := grace - time.Since(s.handshakes[0].since); left > 0 {
			return left
		}
		s.handshakes[0].cancel(errEvicted)
		s.handshakes = slices.Delete(s.handshakes, 0, 1)
	}
	return grace
}

func (p *pending) leave() {
	p.cancel(nil)
	s := p.set
	s.mu.Lock()
	s.handshakes = slices.DeleteFunc(s.handshakes, func(other *pending) bool { return other == p })
	s.mu.Unlock()
	<-s.places
}

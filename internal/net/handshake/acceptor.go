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
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	handlers.Go(func() {
		<-ctx.Done()
		l.Close()
	})

	waiting := &lobby{places: make(chan struct{}, cmp.Or(max(a.MaxPending, 0), defaultMaxPending))}
	backoff := minBackoff
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			backoff = minBackoff
			g := waiting.enter(ctx)
			handlers.Go(func() { a.greet(ctx, conn, g) })
		case ctx.Err() != nil:
			return nil
		case !passing(err):
			return err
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

func (a *Acceptor) greet(ctx context.Context, conn net.Conn, g *guest) {
	limited, cancel := context.WithTimeoutCause(g.ctx, cmp.Or(a.Timeout, defaultTimeout), errSilent)
	r, err := Accept(limited, conn, a.Key, a.Self)
	cancel()
	if err == nil {
		g.leave()
		a.Handle(ctx, r)
		return
	}
	defer g.leave()
	defer conn.Close()
	if a.Refused != nil && ctx.Err() == nil {
		a.Refused(fmt.Errorf("connection from %v: %w", conn.RemoteAddr(), err))
	}
}

// passing reports whether a listener may work again after err. Besides a lack
// of resources, Linux's accept returns the new connection's own network errors.
func passing(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && errno != syscall.EBADF && errno != syscall.EINVAL && errno != syscall.ENOTSOCK
}

// A lobby holds the handshakes that have yet to prove themselves.
type lobby struct {
	places chan struct{} // one element for each guest that has not left

	mu     sync.Mutex
	guests []*guest // oldest first, without those evicted
}

type guest struct {
	lobby  *lobby
	since  time.Time
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// enter waits for a place, which every guest gives up once ctx ends.
func (l *lobby) enter(ctx context.Context) *guest {
	for placed := false; !placed; {
		select {
		case l.places <- struct{}{}:
			placed = true
			continue
		default:
		}
		select {
		case l.places <- struct{}{}:
			placed = true
		case <-time.After(l.evict()):
		}
	}
	g := &guest{lobby: l, since: time.Now()}
	g.ctx, g.cancel = context.WithCancelCause(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.guests = append(l.guests, g)
	return g
}

// evict ends the oldest handshake if it has had its grace, and returns how long
// to wait before trying again.
func (l *lobby) evict() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.guests) > 0 {
		if left := grace - time.Since(l.guests[0].since); left > 0 {
			return left
		}
		l.guests[0].cancel(errEvicted)
		l.guests = slices.Delete(l.guests, 0, 1)
	}
	return grace
}

func (g *guest) leave() {
	g.cancel(nil)
	l := g.lobby
	l.mu.Lock()
	l.guests = slices.DeleteFunc(l.guests, func(other *guest) bool { return other == g })
	l.mu.Unlock()
	<-l.places
}

package meet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/btl/handshake"
	"github.com/railyard-mpi/railyard/internal/launch/link"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

const (
	// The pause between attempts to find the root doubles from the one to the other.
	firstPause, longestPause = 5 * time.Millisecond, 500 * time.Millisecond
	// noticeAfter is how long a launcher looks for the root before it says so.
	noticeAfter = 10 * time.Second
)

// A Way is a connection on which the root has admitted this launcher.
type Way struct {
	// Root is where that is, with the address that has worked first.
	Root protocol.Launcher

	door    *Door
	conn    net.Conn
	session uint64
}

// A Search says where a launcher that has yet to join its job looks for the root.
type Search struct {
	// Addresses are the root's, as the user or the root gave them.
	Addresses []string
	// MayLead lets this launcher be the root, if the first address is its machine's and the port is free.
	MayLead bool
	// Unreachable is how long the root's machine may have no address or not answer, and Refused
	// how long it may have no launcher. 0 sets no limit.
	Unreachable, Refused time.Duration
	// Waiting is told once, if the search takes long.
	Waiting func(why error)
}

// Find joins the root, which may have yet to start. It returns nil if this launcher is to be the root.
func (d *Door) Find(ctx context.Context, s Search, join protocol.Join) (*Way, error) {
	began, told := time.Now(), false
	answered, met := began, began
	var last error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if s.MayLead && d.Addresses() == nil && isLocal(ctx, s.Addresses[0]) && d.ListenAsRoot(s.Addresses[0]) == nil {
			return nil, nil
		}
		c, errs := d.dialAny(ctx, s.Addresses)
		err := mostTelling(errs)
		if c != nil {
			var way *Way
			if way, err = d.join(ctx, c, join); way != nil {
				return way, nil
			}
		}
		if c != nil {
			met = time.Now()
		}
		if c != nil || errors.Is(err, syscall.ECONNREFUSED) {
			answered = time.Now()
		}
		if last == nil || ctx.Err() == nil {
			last = fmt.Errorf("the root at %s: %w", s.Addresses[0], err)
		}
		switch {
		case errors.Is(err, handshake.ErrSecret), errors.Is(err, handshake.ErrVersion), errors.Is(err, handshake.ErrGarbage):
			return nil, last
		case s.Unreachable > 0 && time.Since(answered) > s.Unreachable, s.Refused > 0 && time.Since(met) > s.Refused:
			return nil, fmt.Errorf("cannot reach %w", last)
		case !told && time.Since(began) > noticeAfter:
			told = true
			s.Waiting(last)
		}
		if !sleep(ctx, pause) {
			return nil, fmt.Errorf("%w while waiting for %w", context.Cause(ctx), last)
		}
	}
}

// Taken reports whether a launcher, of this job or of another, answers at the root's addresses.
func (d *Door) Taken(ctx context.Context, addresses []string) bool {
	ctx, cancel := context.WithTimeout(ctx, d.Timing.Stall)
	defer cancel()
	c, errs := d.dialAny(ctx, addresses)
	if c != nil {
		c.conn.Close()
	}
	return c != nil || errors.Is(mostTelling(errs), handshake.ErrSecret)
}

// mostTelling chooses among the errors of several addresses of one machine.
func mostTelling(errs []error) error {
	for _, telling := range []error{handshake.ErrSecret, handshake.ErrVersion} {
		if i := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, telling) }); i >= 0 {
			return errs[i]
		}
	}
	if len(errs) == 0 {
		return nil
	}
	return errs[0]
}

var errNoRoot = errors.New("the launcher there is not ready")

// join asks the launcher that has answered a call, and then the one that it takes for the root.
func (d *Door) join(ctx context.Context, c *call, join protocol.Join) (*Way, error) {
	// Only now, so that a launcher which may be the root has not taken another port.
	if d.Addresses() == nil {
		if err := d.Listen(0); err != nil {
			c.conn.Close()
			return nil, err
		}
	}
	d.mu.Lock()
	// The address from which it calls is known to lead somewhere, which that of a bridge may not.
	if from := endpoint(c.conn.LocalAddr()).Addr(); !from.IsLoopback() {
		d.addresses = putFirst(d.addresses, from)
	}
	join.Launcher.ID, join.Launcher.Addresses, join.AtRoot = d.ID, d.addresses, d.atRoot
	d.mu.Unlock()
	for redirected := false; ; redirected = true {
		join.Session = rand.Uint64()
		conn, answer, err := c.ask(ctx, join)
		if err != nil {
			return nil, err
		}
		if admitted, ok := answer.(protocol.Admitted); ok {
			others := slices.DeleteFunc(admitted.Addresses, func(a string) bool { return a == c.address })
			return &Way{protocol.Launcher{ID: c.id(), Addresses: append([]string{c.address}, others...)}, d, conn, join.Session}, nil
		}
		elsewhere, _ := answer.(protocol.Elsewhere)
		if redirected || len(elsewhere.Addresses) == 0 {
			return nil, errNoRoot
		}
		c, _ = d.dialAny(ctx, elsewhere.Addresses)
		if c == nil {
			return nil, errNoRoot
		}
	}
}

// Open begins the link to the root. Neither function may block.
func (w *Way) Open(hear func(protocol.Message), ended func(why error)) protocol.Line {
	d := w.door
	d.pointTo(w.Root.Addresses)
	l := link.Open(link.Config{
		Timing: d.Timing, MaxMessage: protocol.MaxMessage, Mend: w.resume, Deliver: decoding(hear),
		Ended: func(why error) {
			d.pointTo(nil)
			ended(why)
		},
	})
	l.Attach(w.conn)
	return line{l}
}

func (w *Way) resume(ctx context.Context) (net.Conn, error) {
	c, fate := w.door.reach(ctx, w.Root)
	if fate == Gone {
		return nil, link.ErrGone
	}
	if c == nil {
		return nil, errNoRoot
	}
	conn, _, err := c.ask(ctx, protocol.Resume{Session: w.session})
	if conn == nil && err == nil {
		err = link.ErrForgotten
	}
	return conn, err
}

// Abandon closes a Way that has not been opened.
func (w *Way) Abandon() { w.conn.Close() }

func (d *Door) pointTo(root []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.root = root
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

package stream

import (
	"context"
	"iter"
	"net"
	"time"
)

// headStart is how long an address has to itself, as in RFC 8305.
const headStart = 250 * time.Millisecond

// A call is the outcome of connecting to one address.
type call struct {
	address string
	conn    net.Conn
	err     error
}

func (c *connector) connect(ctx context.Context, address string) call {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := c.cfg.Dial(ctx, address)
	return call{address, conn, err}
}

// race connects to the addresses, and yields each outcome as it comes. The next
// address starts when an outcome is passed over, or when the last has had its head
// start, so one that drops everything in silence costs little.
func (c *connector) race(ctx context.Context, addresses []string) iter.Seq[call] {
	return func(yield func(call) bool) {
		ctx, cancel := context.WithCancel(ctx)
		outcomes, running := make(chan call, len(addresses)), 0
		defer func() {
			cancel()
			for range running {
				if lost := <-outcomes; lost.err == nil {
					lost.conn.Close()
				}
			}
		}()
		for next := 0; next < len(addresses) || running > 0; {
			if next < len(addresses) {
				address := addresses[next]
				go func() { outcomes <- c.connect(ctx, address) }()
				next++
				running++
			}
			var late <-chan time.Time
			if next < len(addresses) {
				late = time.After(headStart)
			}
			select {
			case outcome := <-outcomes:
				running--
				if !yield(outcome) {
					return
				}
			case <-late:
			}
		}
	}
}

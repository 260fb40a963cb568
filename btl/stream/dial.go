package stream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/railyard-mpi/railyard/internal/handshake"
)

const (
	// dialTimeout is short, since the stack dials again, and a fresh dial finds
	// a healed network sooner than the kernel's back-off would.
	dialTimeout = 2 * time.Second
	// A peer that takes the connection and then is slow to shake hands is likely
	// on an overloaded machine, which starting afresh would load still more. Each
	// time, it gets twice as long for the next handshake, up to maxPatience.
	maxPatience = 8 * time.Second
	// The pauses between dials of a peer that said "not yet".
	minPause, maxPause = 2 * time.Millisecond, 100 * time.Millisecond
)

var errTimedOut = fmt.Errorf("no answer in time (%w)", context.DeadlineExceeded)

// dial tries each address of a peer, and finishes the attempt.
func (c *connector) dial(ctx context.Context, p *peer, a *attempt) {
	c.mu.Lock()
	first := p.favourite
	c.mu.Unlock()
	var failures error
	for n := range p.addresses {
		i := (first + n) % len(p.addresses)
		conn, session, err := c.insist(ctx, p, a, p.addresses[i])
		if err == nil {
			c.mu.Lock()
			p.favourite, p.patience = i, dialTimeout
			c.mu.Unlock()
			c.finish(p, a, conn, session.Serial, nil)
			return
		}
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
		if _, answered := errors.AsType[*handshake.Refusal](err); answered || !c.counts(p, a) {
			break
		}
	}
	c.finish(p, a, nil, 0, failures)
}

func (c *connector) counts(p *peer, a *attempt) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return p.attempt == a
}

// insist calls one address for as long as the answer is "not yet", up to dialTimeout.
func (c *connector) insist(ctx context.Context, p *peer, a *attempt, address string) (net.Conn, handshake.Session, error) {
	start := time.Now()
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		conn, session, err := c.call(ctx, p, a, address)
		if r, ok := errors.AsType[*handshake.Refusal](err); !ok || !r.Retry || time.Since(start) > dialTimeout {
			return conn, session, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		if !c.counts(p, a) {
			return nil, session, err
		}
	}
}

// call connects and shakes hands, once.
func (c *connector) call(ctx context.Context, p *peer, a *attempt, address string) (net.Conn, handshake.Session, error) {
	connecting, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := c.cfg.Dial(connecting, address)
	if err != nil {
		return nil, handshake.Session{}, err
	}
	session, err := c.greet(ctx, p, a, conn)
	if err != nil {
		c.mu.Lock()
		a.committed = false
		if errors.Is(err, errTimedOut) {
			p.patience = min(2*p.patience, maxPatience)
		}
		c.mu.Unlock()
		conn.Close()
		return nil, session, fmt.Errorf("%s: %w", address, err)
	}
	return conn, session, nil
}

func (c *connector) greet(ctx context.Context, p *peer, a *attempt, conn net.Conn) (handshake.Session, error) {
	c.mu.Lock()
	patience := p.patience
	c.mu.Unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errTimedOut)
	defer cancel()
	challenge, err := handshake.Await(ctx, conn)
	if err != nil {
		return handshake.Session{}, err
	}
	// A voided dial says hello too, with the serial number 0 that is never
	// admitted. If it hung up, the peer would count it as a stranger.
	hello := handshake.Hello{From: c.self, To: p.id}
	c.mu.Lock()
	if p.attempt == a {
		c.serial++
		hello.Serial, a.committed = c.serial, true
	}
	c.mu.Unlock()
	return challenge.Answer(ctx, c.key, hello)
}

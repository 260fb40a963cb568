package stream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl/handshake"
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

// stretch returns how long to allow a peer in this job for what takes up to d in a
// small one. Every other rank may be calling it at the same moment, and to give up
// and call again would only lengthen its queue.
func (c *connector) stretch(d time.Duration) time.Duration {
	const ranksPerStep, maxSteps = 32, 8
	return d * time.Duration(min(1+c.size/ranksPerStep, maxSteps))
}

var errTimedOut = fmt.Errorf("no answer in time (%w)", context.DeadlineExceeded)

// dial tries each address of a peer, and finishes the attempt.
func (c *connector) dial(ctx context.Context, p *peer, a *attempt) {
	c.mu.Lock()
	addresses := slices.Concat(p.addresses[p.favourite:], p.addresses[:p.favourite])
	c.mu.Unlock()
	var failures error
	for first := range c.race(ctx, addresses) {
		conn, session, err := c.insist(ctx, p, a, first)
		if err == nil {
			c.mu.Lock()
			p.favourite, p.patience = slices.Index(p.addresses, first.address), dialTimeout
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

// insist goes on with a call, and calls its address again for as long as the
// answer is "not yet", up to dialTimeout.
func (c *connector) insist(ctx context.Context, p *peer, a *attempt, next call) (net.Conn, handshake.Session, error) {
	start := time.Now()
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		conn, session, err := c.complete(ctx, p, a, next)
		if r, ok := errors.AsType[*handshake.Refusal](err); !ok || !r.Retry || time.Since(start) > c.stretch(dialTimeout) {
			return conn, session, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		if !c.counts(p, a) {
			return nil, session, err
		}
		next = c.connect(ctx, next.address)
	}
}

// complete shakes hands on a call that has connected.
func (c *connector) complete(ctx context.Context, p *peer, a *attempt, made call) (net.Conn, handshake.Session, error) {
	if made.err != nil {
		return nil, handshake.Session{}, made.err
	}
	conn, session, err := c.greet(ctx, p, a, made.conn)
	if err != nil {
		c.mu.Lock()
		a.committed = false
		if errors.Is(err, errTimedOut) {
			p.patience = min(2*p.patience, maxPatience)
		}
		c.mu.Unlock()
		made.conn.Close()
		return nil, session, fmt.Errorf("%s: %w", made.address, err)
	}
	return conn, session, nil
}

// greet returns the connection that is to carry frames: conn, or TLS on top of it.
func (c *connector) greet(ctx context.Context, p *peer, a *attempt, conn net.Conn) (net.Conn, handshake.Session, error) {
	c.mu.Lock()
	patience := c.stretch(p.patience)
	c.mu.Unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errTimedOut)
	defer cancel()
	challenge, err := handshake.Await(ctx, conn)
	if err != nil {
		return nil, handshake.Session{}, err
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
	session, err := challenge.Answer(ctx, c.key, hello)
	if err == nil && p.encrypts {
		conn, err = encrypt(ctx, conn, session.Client)
	}
	return conn, session, err
}

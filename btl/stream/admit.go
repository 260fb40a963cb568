package stream

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/railyard-mpi/railyard/btl/handshake"
)

const (
	// acceptTimeout outlasts any dialler's patience.
	acceptTimeout = maxPatience + 2*time.Second
	// The listener has a place for every rank's handshake, within these bounds.
	minPending, maxPending = 256, 4096
)

// listen starts to accept connections, and tells refused of the strangers.
func (c *connector) listen(refused func(error)) {
	acceptor := &handshake.Acceptor{
		Key:        c.key,
		Self:       c.self,
		Timeout:    c.stretch(acceptTimeout),
		MaxPending: min(max(c.size, minPending), maxPending),
		Handle:     func(ctx context.Context, r *handshake.Request) { c.admit(ctx, r, refused) },
		Refused:    refused,
		Stalled: func(why error) {
			c.log.Warn("cannot accept a connection for now; if descriptors have run out, raise ulimit -n", "rail", c.cfg.Info.Rail, "error", why)
		},
	}
	c.listening = true
	c.running.Go(func() {
		if err := acceptor.Serve(c.ctx, c.cfg.Listener); err != nil {
			c.log.Error("the listener has failed, so only connections that this rank opens will work", "rail", c.cfg.Info.Rail, "error", err)
		}
	})
}

func (c *connector) admit(ctx context.Context, r *handshake.Request, refused func(error)) {
	ctx, cancel := context.WithTimeout(ctx, c.stretch(acceptTimeout))
	defer cancel()
	if r.Serial == sideSerial {
		c.admitSide(ctx, r)
		return
	}

	c.mu.Lock()
	p := c.peers[r.From.Rank]
	refusal := c.judge(p, r.Hello)
	a, serial, stopped := new(attempt), c.serial, c.stopped
	if refusal == nil {
		p.attempt, p.void = a, r.Serial
	}
	c.mu.Unlock()

	if refusal != nil {
		if !refusal.Retry && !stopped {
			refused(refusal)
		}
		r.Refuse(ctx, *refusal)
		return
	}
	conn, err := c.welcome(ctx, p, r, serial)
	c.finish(p, a, conn, 0, err)
}

// welcome returns the connection that is to carry frames: the request's, or TLS on top of it.
func (c *connector) welcome(ctx context.Context, p *peer, r *handshake.Request, serial uint64) (net.Conn, error) {
	conn := r.Conn
	session, err := r.Admit(ctx, serial)
	if err == nil && p.encrypts {
		conn, err = encrypt(ctx, conn, session.Server)
	}
	if err != nil {
		r.Conn.Close()
		return nil, err
	}
	return conn, nil
}

// judge returns why a dial is not admitted, or nil. p may be nil.
func (c *connector) judge(p *peer, h handshake.Hello) *handshake.Refusal {
	refuse := func(retry bool, why string) *handshake.Refusal {
		return &handshake.Refusal{Retry: retry, Reason: fmt.Sprintf("rank %d does not take %v: %s", c.self.Rank, h.From, why)}
	}
	if b, ok := c.barred[h.From.Rank]; ok && h.From.Incarnation <= b.incarnation {
		return refuse(false, b.why.Error())
	}
	switch {
	case c.stopped:
		return refuse(false, "it is closing")
	case h.From.Rank >= c.size || h.From.Rank == c.self.Rank:
		return refuse(false, "it is not another rank of this job")
	case p == nil || h.From.Incarnation > p.id.Incarnation:
		return refuse(true, "it has not been added yet")
	case h.From != p.id:
		return refuse(false, "this rail is paired with "+p.id.String())
	case h.Serial <= p.void:
		return refuse(true, "there has been a newer connection")
	case p.attempt != nil && p.attempt.committed && c.self.Rank < h.From.Rank:
		return refuse(true, "both have dialled, and the lower rank goes first")
	}
	return nil
}

package stream

import (
	"context"
	"fmt"
	"net"

	"github.com/railyard-mpi/railyard/btl/handshake"
)

// This file has the connector's part in side connections. Each has one dialler, and replaces
// nothing, so none of the rules for main connections apply.

// sideSerial is the serial number in the hello of a side.
const sideSerial = 1 << 63

// A sideConn is a side that waits to be claimed.
type sideConn struct {
	conn     net.Conn
	outgoing bool
}

// dialSides starts some dials, of which any may come to nothing. They go on even if they are no longer
// wanted, since the peer would count one that hung up as a stranger.
func (c *connector) dialSides(rank, count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.peers[rank]
	if p == nil {
		return
	}
	address := p.addresses[p.favourite]
	for range count {
		c.running.Go(func() {
			if err := c.dialSide(p, address); err != nil {
				c.log.Debug("no further connection", "rail", c.cfg.Info.Rail, "peer", rank, "error", err)
			}
		})
	}
}

func (c *connector) dialSide(p *peer, address string) error {
	ctx, cancel := context.WithTimeout(c.ctx, c.stretch(maxPatience))
	defer cancel()
	made := c.connect(ctx, address)
	if made.err != nil {
		return made.err
	}
	conn := made.conn
	session, err := handshake.Dial(ctx, conn, c.key, handshake.Hello{From: c.self, To: p.id, Serial: sideSerial})
	if err == nil && p.encrypts {
		conn, err = encrypt(ctx, conn, session.Client)
	}
	if err != nil {
		made.conn.Close()
		return err
	}
	c.finishSide(p, sideConn{conn, true})
	return nil
}

func (c *connector) admitSide(ctx context.Context, r *handshake.Request) {
	c.mu.Lock()
	p := c.peers[r.From.Rank]
	welcome := p != nil && p.id == r.From && int(c.sidesIn.Load())+len(p.sides) < maxSidesIn
	c.mu.Unlock()
	if !welcome || c.cfg.Engine != nil || !canAdopt(r.Conn) {
		r.Refuse(ctx, handshake.Refusal{Reason: fmt.Sprintf("rank %d takes no further connection from %v", c.self.Rank, r.From)})
		return
	}
	if conn, err := c.welcome(ctx, p, r, 0); err == nil {
		c.finishSide(p, sideConn{conn, false})
	}
}

func (c *connector) finishSide(p *peer, side sideConn) {
	c.mu.Lock()
	known := c.peers[p.id.Rank] == p
	if known {
		p.sides = append(p.sides, side)
	}
	c.mu.Unlock()
	if known {
		c.post(p.id.Rank)
	} else {
		side.conn.Close()
	}
}

// discardSides closes those that are unclaimed, because their main connection is over.
func (c *connector) discardSides(p *peer) {
	for _, side := range p.sides {
		c.discard(side.conn)
	}
	p.sides = nil
}

func (c *connector) claimSides(rank int) (sides []sideConn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.peers[rank]; p != nil {
		sides, p.sides = p.sides, nil
	}
	return sides
}

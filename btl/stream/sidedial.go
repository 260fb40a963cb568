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

// dialSides starts some dials, of which any may come to nothing.
func (c *connector) dialSides(rank, count int) context.CancelFunc {
	ctx, cancel := context.WithTimeout(c.ctx, c.stretch(maxPatience))
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.peers[rank]
	if p == nil {
		return cancel
	}
	address := p.addresses[p.favourite]
	for range count {
		c.running.Go(func() {
			if err := c.dialSide(ctx, p, address); err != nil {
				c.log.Debug("no further connection", "rail", c.cfg.Info.Rail, "peer", rank, "error", err)
			}
		})
	}
	return cancel
}

func (c *connector) dialSide(ctx context.Context, p *peer, address string) error {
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

func (c *connector) claimSides(rank int) (sides []sideConn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.peers[rank]; p != nil {
		sides, p.sides = p.sides, nil
	}
	return sides
}

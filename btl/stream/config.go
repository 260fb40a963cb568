package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

const defaultMaxPayload, defaultChunkSize = 1 << 20, 256 << 10

// Config describes one rail. Only Listener and Dial are required. Later releases
// may add fields.
type Config struct {
	// Listener accepts the peers' connections. Accept need not return one until
	// its dialler has written to it, and should not wait for any one dialler.
	// The listener is closed last, so it may own what the connections share.
	Listener net.Listener
	// Dial connects to an address of a peer's [Route], and gives up when ctx
	// ends. ctx bounds only the call, and not the connection. It is called from
	// many goroutines at once.
	Dial func(ctx context.Context, address string) (net.Conn, error)

	// Rail is the module's index among those that the transport's Open returns.
	Rail int
	// Card is the module's address card. The default is the listener's address.
	Card []byte
	// Route says how this module reaches a peer, or why it does not, without
	// blocking. By default it pairs with the peer's module of the same index,
	// whose card is taken for an address.
	Route func(peer btl.Peer) (Route, error)

	// Info holds the rail's name, costs and limits. Delivery and Polled are set
	// for it. MaxPayload is 1 MiB by default, and must be the same on every rank.
	// If the job asks for TLS, a rail that is not Confidential is made so.
	Info btl.Info

	// Engine, if not nil, makes the module event-driven. It takes over each
	// connection after the handshake, also if it fails. Read and Write of what it
	// returns may block and may overlap each other, and Close must end both.
	Engine func(net.Conn) (io.ReadWriteCloser, error)

	tls bool
}

// A Route leads to one module of a peer. That module must choose this one in turn.
type Route struct {
	// Rail is the index of that module's card among the peer's.
	Rail int
	// Addresses are tried in turn, starting from the last that worked. One that
	// is slow to connect does not hold up the next.
	Addresses []string
}

// New returns the module of one rail, for the rank that job describes. The
// listener is closed with the module, or at once if there is an error.
func New(job *btl.Config, cfg Config) (btl.Module, error) {
	if job == nil || cfg.Listener == nil || cfg.Dial == nil {
		if cfg.Listener != nil {
			cfg.Listener.Close()
		}
		return nil, errors.New("stream: a module needs the job's Config, a Listener and a Dial function")
	}
	cfg.fill()
	if job.TLS && !cfg.Info.Confidential {
		cfg.tls, cfg.Info.Confidential, cfg.Info.Intact = true, true, true
		cfg.Info.Notes = append(slices.Clip(cfg.Info.Notes), "encrypted with TLS 1.3")
	}
	m, err := open(job, cfg)
	if err != nil {
		cfg.Listener.Close()
		return nil, fmt.Errorf("stream: %w", err)
	}
	if cfg.Engine != nil {
		return newDriven(m), nil
	}
	return m, nil
}

func (c *Config) fill() {
	if c.Card == nil {
		c.Card = []byte(c.Listener.Addr().String())
	}
	if rail := c.Rail; c.Route == nil {
		c.Route = func(peer btl.Peer) (Route, error) {
			if rail >= len(peer.Cards) {
				return Route{}, fmt.Errorf("the peer has only %d rails", len(peer.Cards))
			}
			return Route{Rail: rail, Addresses: []string{string(peer.Cards[rail])}}, nil
		}
	}
	c.Info.Delivery = btl.Sound
	c.Info.Polled = c.Engine == nil
	c.Info.MaxPayload = cmp.Or(c.Info.MaxPayload, defaultMaxPayload)
	c.Info.ChunkSize = cmp.Or(c.Info.ChunkSize, min(defaultChunkSize, c.Info.MaxPayload))
}

func (c *Config) validate() error {
	switch {
	case c.Rail < 0 || c.Rail >= btl.MaxRails:
		return fmt.Errorf("the rail's index is %d, but must be from 0 to %d", c.Rail, btl.MaxRails-1)
	case len(c.Card) > btl.MaxCard:
		return fmt.Errorf("the card has %d bytes; the limit is %d", len(c.Card), btl.MaxCard)
	}
	return c.Info.Validate()
}

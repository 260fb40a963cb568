package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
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

	// Connections is how many connections may carry long messages to a peer on another machine,
	// if that is faster than one. It is at most [MaxConnections], and 1 by default. More are
	// used only on Linux, for a plain *net.TCPConn or *net.UnixConn with no Engine.
	Connections int

	// Engine, if not nil, makes the module event-driven. It takes over each
	// connection after the handshake, also if it fails. Read and Write of what it
	// returns may block and may overlap each other, and Close must end both.
	Engine func(net.Conn) (io.ReadWriteCloser, error)

	tls tlsUse
	// intactByTLS says that Info.Intact holds only for the peers with which there is TLS.
	intactByTLS bool
}

// A tlsUse says with which peers a rail speaks TLS.
type tlsUse uint8

const (
	tlsNever tlsUse = iota
	tlsUnlessLocal
	tlsAlways
)

// A Route leads to one module of a peer. That module must choose this one in turn.
type Route struct {
	// Rail is the index of that module's card among the peer's.
	Rail int
	// Addresses are tried in turn, starting from the last that worked. One that
	// is slow to connect does not hold up the next.
	Addresses []string
	// Local says that a connection by this route stays within the machine, and so needs no
	// TLS under [btl.Config.AutoTLS]. The peer's route must say the same.
	Local bool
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
	cfg.chooseTLS(job)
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
	if rail, own := c.Rail, string(c.Card); c.Route == nil {
		c.Route = func(peer btl.Peer) (Route, error) {
			if rail >= len(peer.Cards) {
				return Route{}, fmt.Errorf("the peer has only %d rails", len(peer.Cards))
			}
			address := string(peer.Cards[rail])
			return Route{Rail: rail, Addresses: []string{address}, Local: isLoopback(own) && isLoopback(address)}, nil
		}
	}
	c.Info.Delivery = btl.Sound
	c.Info.Polled = c.Engine == nil
	c.Info.MaxPayload = cmp.Or(c.Info.MaxPayload, defaultMaxPayload)
	c.Info.ChunkSize = cmp.Or(c.Info.ChunkSize, min(defaultChunkSize, c.Info.MaxPayload))
}

func isLoopback(address string) bool {
	at, err := netip.ParseAddrPort(address)
	return err == nil && at.Addr().IsLoopback()
}

// chooseTLS decides where to encrypt, and has Info say so. An Engine is given TLS only if the job
// insists, since it may need the socket itself.
func (c *Config) chooseTLS(job *btl.Config) {
	var note string
	_, unix := c.Listener.(*net.UnixListener)
	switch {
	case c.Info.Confidential:
		return
	case job.TLS:
		c.tls, note = tlsAlways, "encrypted with TLS 1.3"
	case job.AutoTLS && unix:
		c.Info.Confidential = true
		return
	case job.AutoTLS && c.Engine == nil:
		c.tls, note = tlsUnlessLocal, "encrypted with TLS 1.3 where it leaves the machine, and plain with checksums within it"
	default:
		return
	}
	c.intactByTLS = !c.Info.Intact
	c.Info.Confidential, c.Info.Intact = true, true
	c.Info.Notes = append(slices.Clip(c.Info.Notes), note)
}

func (c *Config) encrypts(r Route) bool {
	return c.tls == tlsAlways || c.tls == tlsUnlessLocal && !r.Local
}

func (c *Config) validate() error {
	switch {
	case c.Rail < 0 || c.Rail >= btl.MaxRails:
		return fmt.Errorf("the rail's index is %d, but must be from 0 to %d", c.Rail, btl.MaxRails-1)
	case c.Connections < 0 || c.Connections > MaxConnections:
		return fmt.Errorf("it may have %d connections to a peer, but that must be from 0 to %d", c.Connections, MaxConnections)
	case len(c.Card) > btl.MaxCard:
		return fmt.Errorf("the card has %d bytes; the limit is %d", len(c.Card), btl.MaxCard)
	}
	return c.Info.Validate()
}

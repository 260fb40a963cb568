package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/handshake"
)

// A connector makes a module's connections, and agrees with each peer on which
// one counts. It works in goroutines, and leaves the outcome for the module to claim.
//
// A dial commits when it sends its hello, from which moment the peer may admit
// it, and takes the next serial number. Three rules do the rest:
//
//   - A peer's dial is admitted, and voids ours, unless ours has committed and we
//     have the lower rank. So of two that cross exactly one is admitted, before
//     either has carried a frame, and a dial that hangs keeps nobody out.
//   - Admitting a dial voids every earlier one, from both ends: the hello carries
//     the dialler's serial number, and the verdict the acceptor's latest. So a
//     handshake that was delayed never replaces a newer connection.
//   - Nobody dials while a connection is being admitted or waits to be claimed, and
//     the end of a connection touches no other. So one break makes one new
//     connection, and the two ends cannot keep resetting each other.
type connector struct {
	cfg  *Config
	key  [32]byte
	self handshake.Identity
	size int
	log  *slog.Logger
	post func(rank int)
	// prepare is called under mu with each connection that counts, and so never after stop.
	prepare func(rank int, conn net.Conn) net.Conn

	ctx       context.Context // ends at close
	cancel    context.CancelFunc
	running   sync.WaitGroup
	listening bool
	sidesIn   atomic.Int32 // the module's count of the sides that peers have dialled

	mu      sync.Mutex
	serial  uint64
	peers   map[int]*peer
	barred  map[int]bar
	stopped bool
}

// A peer is a rank that the module reaches.
type peer struct {
	id        handshake.Identity
	addresses []string
	favourite int           // the index of the address that last worked
	patience  time.Duration // for its handshake
	encrypts  bool
	local     bool

	void    uint64   // its dials up to this serial number are out of date
	attempt *attempt // the one that counts, if any
	// The outcome of the last attempt, until it is claimed.
	conn  net.Conn
	err   error
	sides []sideConn
}

// An attempt is a connection in the making, dialled by either end.
type attempt struct {
	cancel    context.CancelFunc // nil if the peer dialled
	committed bool
}

// A bar keeps out a rank's incarnations up to one.
type bar struct {
	incarnation uint32
	why         error
}

var (
	errSelf    = errors.New("a stream does not join a rank to itself")
	errRemoved = errors.New("it has been removed")
)

func newConnector(job *btl.Config, cfg *Config, post func(rank int), prepare func(int, net.Conn) net.Conn) *connector {
	c := &connector{
		cfg: cfg, key: job.Key, size: job.Size, log: job.Logger, post: post, prepare: prepare,
		self:  handshake.Identity{Rank: job.Rank, Incarnation: job.Incarnation, Rail: uint32(cfg.Rail)},
		peers: make(map[int]*peer), barred: make(map[int]bar),
	}
	if c.log == nil {
		c.log = slog.New(slog.DiscardHandler)
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// add returns why the peer cannot be reached, or remembers how it can.
func (c *connector) add(p btl.Peer) (encrypts bool, err error) {
	if p.Rank == c.self.Rank {
		return false, errSelf
	}
	route, err := c.cfg.Route(p)
	if err == nil && (route.Rail < 0 || route.Rail >= len(p.Cards) || len(route.Addresses) == 0) {
		err = fmt.Errorf("the route names rail %d of %d, and %d addresses", route.Rail, len(p.Cards), len(route.Addresses))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(p.Rank)
	if err != nil {
		c.barred[p.Rank] = bar{p.Incarnation, err}
		return false, err
	}
	encrypts = c.cfg.encrypts(route)
	delete(c.barred, p.Rank)
	c.peers[p.Rank] = &peer{
		id:        handshake.Identity{Rank: p.Rank, Incarnation: p.Incarnation, Rail: uint32(route.Rail)},
		addresses: route.Addresses,
		patience:  dialTimeout,
		encrypts:  encrypts,
		local:     route.Local,
	}
	return encrypts, nil
}

// isLocal reports whether the route to a peer stays within the machine.
func (c *connector) isLocal(rank int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.peers[rank] != nil && c.peers[rank].local
}

func (c *connector) remove(rank int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.peers[rank]; p != nil {
		c.barred[rank] = bar{p.id.Incarnation, errRemoved}
		c.forget(rank)
	}
}

func (c *connector) forget(rank int) {
	if p := c.peers[rank]; p != nil {
		p.stopDialling()
		p.attempt = nil
		c.discard(p.conn)
		c.discardSides(p)
		delete(c.peers, rank)
	}
}

// discard closes a connection, if there is one, without waiting for that.
func (c *connector) discard(conn net.Conn) {
	if conn != nil {
		c.running.Go(func() { conn.Close() })
	}
}

// open sees to it that there will be an outcome to claim for rank.
func (c *connector) open(rank int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.peers[rank]
	if p == nil {
		return fmt.Errorf("rank %d is not a peer that this rail reaches", rank)
	}
	if p.attempt == nil && p.conn == nil {
		ctx, cancel := context.WithCancel(c.ctx)
		a := &attempt{cancel: cancel}
		p.attempt, p.err = a, nil
		c.running.Go(func() {
			defer cancel()
			c.dial(ctx, p, a)
		})
	}
	return nil
}

// abandon ends our dial of rank. A connection that is newer than the module's is
// kept: the peer may be using it, and it has carried no frame of ours.
func (c *connector) abandon(rank int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.peers[rank]; p != nil {
		p.stopDialling()
		p.err = nil
	}
}

func (p *peer) stopDialling() {
	if a := p.attempt; a != nil && a.cancel != nil {
		a.cancel()
		p.attempt = nil
	}
}

// finish makes the end of an attempt the peer's outcome, unless it was voided.
// The peer's dials up to void are out of date with it.
func (c *connector) finish(p *peer, a *attempt, conn net.Conn, void uint64, err error) {
	c.mu.Lock()
	counts := p.attempt == a
	if counts {
		p.attempt, p.void = nil, max(p.void, void)
		if conn != nil {
			c.discardSides(p)
			conn, p.conn = p.conn, c.prepare(p.id.Rank, conn)
		}
		p.err = err
	}
	c.discard(conn)
	c.mu.Unlock()
	if counts {
		c.post(p.id.Rank)
	}
}

// claim takes the outcome for rank: a connection, or why there is none, or neither.
func (c *connector) claim(rank int) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.peers[rank]
	if p == nil {
		return nil, nil
	}
	conn, err := p.conn, p.err
	p.conn, p.err = nil, nil
	if conn != nil || p.attempt != nil {
		return conn, nil
	}
	return nil, err
}

// stop ends every attempt, and closes the connections that nobody has claimed. From
// then on every dialler is refused.
func (c *connector) stop() {
	var unclaimed []net.Conn
	c.mu.Lock()
	c.stopped = true
	for rank, p := range c.peers {
		if p.conn != nil {
			unclaimed, p.conn = append(unclaimed, p.conn), nil
		}
		c.forget(rank)
	}
	c.mu.Unlock()
	for _, conn := range unclaimed {
		conn.Close()
	}
}

// close stops the connector, closes the listener, and waits for every goroutine.
func (c *connector) close() {
	c.stop()
	c.cancel()
	if !c.listening {
		c.cfg.Listener.Close()
	}
	c.running.Wait()
}

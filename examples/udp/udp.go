// Package udp is a Railyard transport over plain UDP sockets. It loses and
// reorders frames, and its frames are small: the stack makes up for all that.
//
// Import it, and choose it with RAILYARD_TRANSPORTS=udp.
package udp

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/datagram"
	"github.com/railyard-mpi/railyard/btl/pairing"
	"github.com/railyard-mpi/railyard/btl/ports"
)

func init() { btl.Register(Transport()) }

// Transport returns the transport's declaration.
func Transport() btl.Transport {
	return btl.Transport{
		Name:    "udp",
		Summary: "authenticated datagrams",
		OptIn:   true,
		Settings: []btl.Setting{ports.Setting(), {
			Key: "loss", Kind: btl.Count, Default: "0", Max: 50,
			Usage: "percentage of datagrams to drop on purpose",
		}},
		Open: open,
	}
}

const (
	maxDatagram = 1232 // fits every IPv6 path unfragmented
	maxPayload  = maxDatagram - datagram.Overhead
)

type module struct {
	btl.Base
	cfg     *btl.Config
	name    string // of the interface
	conn    *net.UDPConn
	rail    pairing.Rail
	sealer  *datagram.Sealer
	peers   map[int]netip.AddrPort
	outbox  chan packet
	workers sync.WaitGroup
}

type packet struct {
	bytes []byte
	to    netip.AddrPort
}

func open(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
	var (
		modules   []btl.Module
		endpoints [][]pairing.Endpoint
	)
	fail := func(err error) ([]btl.Module, error) {
		for _, m := range modules {
			m.Close()
		}
		return nil, err
	}
	for _, ifc := range pairing.GatewaysFirst(cfg.Interfaces) {
		addrs := pairing.Dialable(ifc.Addrs)
		if len(addrs) == 0 || len(modules) == btl.MaxRails {
			continue
		}
		m, err := listen(cfg, len(modules), ifc.Name, addrs[0].Addr())
		if err != nil {
			return fail(err)
		}
		port := m.conn.LocalAddr().(*net.UDPAddr).AddrPort().Port()
		modules = append(modules, m)
		endpoints = append(endpoints, []pairing.Endpoint{{Prefix: addrs[0], Port: port}})
	}
	if len(modules) == 0 {
		return fail(errors.New("no network interface may be used"))
	}
	rails, err := pairing.Rails(cfg.Rank, endpoints)
	if err != nil {
		return fail(err)
	}
	for i, m := range modules {
		m.(*module).rail = rails[i]
	}
	return modules, nil
}

func listen(cfg *btl.Config, rail int, name string, addr netip.Addr) (*module, error) {
	sealer, err := datagram.NewSealer(cfg, rail, maxPayload)
	if err != nil {
		return nil, err
	}
	allowed, err := ports.Of(cfg)
	if err != nil {
		return nil, err
	}
	conn, err := ports.Bind(allowed, addr, func(at netip.AddrPort) (*net.UDPConn, error) {
		return net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
	})
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadBuffer(4 << 20) // a smaller one only loses more
	return &module{
		cfg: cfg, name: name, conn: conn, sealer: sealer,
		peers: make(map[int]netip.AddrPort), outbox: make(chan packet, 1024),
	}, nil
}

// Info promises nothing: the zero Delivery is best effort, and a module that is
// not Polled is event-driven.
func (m *module) Info() btl.Info {
	return btl.Info{Rail: m.name, Priority: btl.PriorityNetwork - 1, Latency: 20 * time.Microsecond, MaxPayload: maxPayload}
}

func (m *module) Card() []byte { return m.rail.Card() }

func (m *module) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	for i, p := range peers {
		route, err := m.rail.Pair(p)
		if err == nil {
			m.peers[p.Rank] = route.Addresses[0]
			err = m.sealer.Add(p, route.Rail)
		}
		reach.Set(i, err)
	}
	return reach
}

func (m *module) RemovePeer(rank int) {
	m.sealer.Remove(rank)
	delete(m.peers, rank)
}

// Send copies the frame, and leaves the socket to the writer, since a write may
// block and Send must not.
func (m *module) Send(rank int, f *btl.Frame) (btl.Result, error) {
	b, err := m.sealer.Seal(nil, rank, f)
	if err != nil {
		return 0, err
	}
	select {
	case m.outbox <- packet{b, m.peers[rank]}:
	default: // a full queue loses the frame, as a router's would
	}
	return btl.Copied, nil
}

func (m *module) write() {
	loss := m.cfg.Settings.Int("loss")
	chance := rand.New(rand.NewPCG(uint64(m.cfg.Rank), 0))
	for p := range m.outbox {
		if chance.IntN(100) >= loss {
			// A datagram that cannot be sent is one more that is lost.
			_, _ = m.conn.WriteToUDPAddrPort(p.bytes, p.to)
		}
	}
}

func (m *module) Start(sink btl.Sink) {
	m.workers.Go(m.write)
	m.workers.Go(func() { m.read(sink) })
}

func (m *module) read(sink btl.Sink) {
	buf := make([]byte, maxDatagram)
	for {
		n, err := m.conn.Read(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			sink.Fail(m.cfg.Rank, &btl.Error{Scope: btl.ScopeModule, Err: err})
			return
		}
		if from, header, payload, err := m.sealer.Open(buf[:n]); err != nil {
			sink.Refused(err)
		} else {
			sink.Frame(from, header, payload)
		}
	}
}

func (m *module) Close() error {
	close(m.outbox)
	err := m.conn.Close()
	m.workers.Wait()
	return err
}

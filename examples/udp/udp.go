// Package udp is a Railyard transport over a plain UDP socket. It loses and
// reorders frames, and its frames are small: the stack makes up for all that.
//
// Import it, and choose it with RAILYARD_TRANSPORTS=udp.
package udp

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

func init() { btl.Register(Transport()) }

// Transport returns the transport's declaration.
func Transport() btl.Transport {
	return btl.Transport{
		Name:    "udp",
		Summary: "authenticated datagrams",
		OptIn:   true,
		Settings: []btl.Setting{{
			Key: "loss", Kind: btl.Count, Default: "0", Max: 50,
			Usage: "percentage of datagrams to drop on purpose",
		}},
		Open: open,
	}
}

// A datagram is the sender's name, the receiver's name, the length of the
// header, the header, the payload, and an HMAC of all those. A name is a rank
// and an incarnation.
const (
	nameSize    = 8
	prefixSize  = 2*nameSize + 1
	tagSize     = 16
	maxDatagram = 1232 // fits every IPv6 path unfragmented
	maxPayload  = maxDatagram - prefixSize - btl.MaxHeader - tagSize
)

func name(rank int, incarnation uint32) uint64 { return uint64(rank)<<32 | uint64(incarnation) }

type module struct {
	btl.Base
	cfg     *btl.Config
	name    uint64
	conn    *net.UDPConn
	outbox  chan datagram
	workers sync.WaitGroup

	mu    sync.Mutex // the reader shares peers with the stack's calls
	peers map[int]peer
}

type peer struct {
	name uint64
	addr netip.AddrPort
}

type datagram struct {
	bytes []byte
	to    netip.AddrPort
}

func open(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
	if len(cfg.Interfaces) == 0 {
		return nil, errors.New("no network interface may be used")
	}
	local := netip.AddrPortFrom(cfg.Interfaces[0].Addrs[0].Addr(), 0)
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(local))
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadBuffer(4 << 20) // a smaller one only loses more
	return []btl.Module{&module{
		cfg: cfg, name: name(cfg.Rank, cfg.Incarnation), conn: conn,
		outbox: make(chan datagram, 1024), peers: make(map[int]peer),
	}}, nil
}

// Info promises nothing: the zero Delivery is best effort, and a module that is
// not Polled is event-driven.
func (m *module) Info() btl.Info {
	return btl.Info{Priority: btl.PriorityNetwork - 1, Latency: 20 * time.Microsecond, MaxPayload: maxPayload}
}

func (m *module) Card() []byte { return []byte(m.conn.LocalAddr().String()) }

func (m *module) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, p := range peers {
		addr, err := netip.ParseAddrPort(string(p.Cards[0]))
		if err == nil {
			m.peers[p.Rank] = peer{name(p.Rank, p.Incarnation), addr}
		}
		reach.Set(i, err)
	}
	return reach
}

func (m *module) RemovePeer(rank int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.peers, rank)
}

func (m *module) peer(rank int) (peer, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p, ok := m.peers[rank]
	return p, ok
}

// Send copies the frame, and leaves the socket to the writer, since a write may
// block and Send must not.
func (m *module) Send(rank int, f *btl.Frame) (btl.Result, error) {
	p, _ := m.peer(rank)
	b := make([]byte, 0, prefixSize+len(f.Header)+len(f.Payload)+tagSize)
	b = binary.LittleEndian.AppendUint64(b, m.name)
	b = binary.LittleEndian.AppendUint64(b, p.name)
	b = append(b, byte(len(f.Header)))
	b = append(append(b, f.Header...), f.Payload...)
	select {
	case m.outbox <- datagram{b, p.addr}:
	default: // a full queue loses the frame, as a router's would
	}
	return btl.Copied, nil
}

func (m *module) write() {
	mac := hmac.New(sha256.New, m.cfg.Key[:])
	loss := m.cfg.Settings.Int("loss")
	chance := rand.New(rand.NewPCG(m.name, 0))
	for d := range m.outbox {
		if chance.IntN(100) >= loss {
			// A datagram that cannot be sent is one more that is lost.
			_, _ = m.conn.WriteToUDPAddrPort(append(d.bytes, tag(mac, d.bytes)...), d.to)
		}
	}
}

func tag(mac hash.Hash, b []byte) []byte {
	mac.Reset()
	mac.Write(b)
	return mac.Sum(nil)[:tagSize]
}

func (m *module) Start(sink btl.Sink) {
	m.workers.Go(m.write)
	m.workers.Go(func() { m.read(sink) })
}

func (m *module) read(sink btl.Sink) {
	mac := hmac.New(sha256.New, m.cfg.Key[:])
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
		if from, header, payload, err := m.unpack(mac, buf[:n]); err != nil {
			sink.Refused(err)
		} else {
			sink.Frame(from, header, payload)
		}
	}
}

// unpack believes nothing in a datagram until its tag has been checked.
func (m *module) unpack(mac hash.Hash, b []byte) (from int, header, payload []byte, err error) {
	end := len(b) - tagSize
	if end < prefixSize || !hmac.Equal(b[end:], tag(mac, b[:end])) {
		return 0, nil, nil, errors.New("a datagram without the job's key")
	}
	sender, receiver := binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[nameSize:])
	from = int(sender >> 32)
	if p, ok := m.peer(from); !ok || p.name != sender || receiver != m.name {
		return 0, nil, nil, fmt.Errorf("a datagram from rank %d that is stale or meant for another", from)
	}
	size, frame := int(b[prefixSize-1]), b[prefixSize:end]
	if size == 0 || size > min(len(frame), btl.MaxHeader) || len(frame)-size > maxPayload {
		return 0, nil, nil, fmt.Errorf("a datagram from rank %d with impossible lengths", from)
	}
	return from, frame[:size], frame[size:], nil
}

func (m *module) Close() error {
	close(m.outbox)
	err := m.conn.Close()
	m.workers.Wait()
	return err
}

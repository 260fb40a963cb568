// Package tcprail is the addressing and the socket options of TCP rails: where a
// rank listens, what it advertises, and how it dials. The tcp and netpoll transports
// share it, and differ only in how they drive a connection.
package tcprail

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/pairing"
	"github.com/railyard-mpi/railyard/btl/ports"
	"github.com/railyard-mpi/railyard/btl/stream"
)

// Guesses at latency, which serve only to order the rails that reach one peer.
const loopbackLatency, networkLatency = 5 * time.Microsecond, 25 * time.Microsecond

// Settings declares the settings that Open reads.
func Settings() []btl.Setting {
	return []btl.Setting{ports.Setting(), {
		Key:   advertiseKey,
		Usage: "hosts or host:ports at which peers reach this rank through NAT; a port stands for the first of the range",
	}, {
		Key: "unsent_limit", Kind: btl.Size, Default: "1 MiB", Max: 1 << 30,
		Usage: "bytes that the kernel may hold unsent for a connection, so that a slow rail hoards little; 0 for the system's limit",
	}, {
		Key: "ack_timeout", Kind: btl.Duration, Default: "3s", Max: int64(math.MaxInt32 * time.Millisecond),
		Usage: "how long bytes may wait for the peer's kernel to take them before the connection is dialled anew; 0 for the system's limit",
	}}
}

// A rail is one listener, and the way out that goes with it.
type rail struct {
	name      string
	listener  net.Listener
	endpoints []pairing.Endpoint
	dialer    *dialer
	notes     []string
}

// Open returns a module on supplied, if that is not nil, and otherwise one for each
// of job's interfaces. Each starts from the Info and the Engine of shape.
func Open(ctx context.Context, job *btl.Config, supplied net.Listener, shape stream.Config) ([]btl.Module, error) {
	opts := options{unsentLimit: job.Settings.Int("unsent_limit"), ackTimeout: job.Settings.Duration("ack_timeout")}
	allowed, err := ports.Of(job)
	if err != nil {
		return nil, err
	}
	if supplied != nil {
		allowed = portOf(supplied)
	}
	public, err := resolveAdvertised(ctx, job.Settings.Text(advertiseKey), allowed)
	if err != nil {
		return nil, err
	}
	var rails []*rail
	if supplied != nil {
		rails, err = onListener(supplied, job.Interfaces, opts)
	} else {
		rails, err = onInterfaces(ctx, pairing.GatewaysFirst(job.Interfaces), allowed, opts)
	}
	if err != nil {
		return nil, err
	}
	advertise(rails, public, allowed)
	endpoints := make([][]pairing.Endpoint, len(rails))
	for i, r := range rails {
		endpoints[i] = r.endpoints
	}
	paired, err := pairing.Rails(job.Rank, endpoints)
	if err != nil {
		closeRails(rails)
		return nil, err
	}
	modules := make([]btl.Module, 0, len(rails))
	for i, r := range rails {
		cfg := shape
		cfg.Listener, cfg.Dial = tunedListener{r.listener, opts}, r.dialer.dial
		cfg.Rail, cfg.Card = i, paired[i].Card()
		cfg.Route = func(peer btl.Peer) (stream.Route, error) { return route(paired[i], peer) }
		cfg.Info.Rail, cfg.Info.Notes = r.name, r.notes
		cfg.Info.Latency, cfg.Info.Bandwidth = networkLatency, linkSpeed(r.name)
		if r.endpoints[0].Prefix.Addr().IsLoopback() {
			cfg.Info.Latency = loopbackLatency
		}
		m, err := stream.New(job, cfg)
		if err != nil {
			for _, m := range modules {
				m.Close()
			}
			closeRails(rails[i+1:])
			return nil, err
		}
		modules = append(modules, m)
	}
	return modules, nil
}

// route gives a pairing the form that package stream wants.
func route(ours pairing.Rail, peer btl.Peer) (stream.Route, error) {
	paired, err := ours.Pair(peer)
	r := stream.Route{Rail: paired.Rail, Local: paired.Local}
	for _, address := range paired.Addresses {
		r.Addresses = append(r.Addresses, address.String())
	}
	return r, err
}

func closeRails(rails []*rail) {
	for _, r := range rails {
		r.listener.Close()
	}
}

// needsAttention reports whether listening on an address has failed for a reason that the
// user must be told of, and can put right.
func needsAttention(err error) bool {
	return errors.Is(err, btl.ErrSetting) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func onInterfaces(ctx context.Context, interfaces []btl.Interface, allowed ports.Range, opts options) ([]*rail, error) {
	var (
		rails   []*rail
		leftOut []error
	)
	for _, ifc := range interfaces {
		if len(rails) == btl.MaxRails {
			leftOut = append(leftOut, fmt.Errorf("%s: the limit is %d rails", ifc.Name, btl.MaxRails))
		} else if r, err := onInterface(ctx, ifc, allowed, opts); needsAttention(err) {
			closeRails(rails)
			return nil, err
		} else if err != nil {
			leftOut = append(leftOut, fmt.Errorf("%s: %w", ifc.Name, err))
		} else {
			rails = append(rails, r)
		}
	}
	switch {
	case len(interfaces) == 0:
		return nil, errors.New("there is no network interface to use")
	case len(rails) == 0:
		return nil, errors.Join(leftOut...)
	}
	for _, err := range leftOut {
		rails[0].notes = append(rails[0].notes, "no rail on "+err.Error())
	}
	return rails, nil
}

// onInterface listens on each address of an interface, and on no other.
func onInterface(ctx context.Context, ifc btl.Interface, allowed ports.Range, opts options) (*rail, error) {
	var (
		listeners []net.Listener
		r         = &rail{name: ifc.Name, dialer: &dialer{device: ifc.Name, options: opts}}
		why       = errors.New("it has no address that a peer could dial")
	)
	for _, prefix := range pairing.Dialable(ifc.Addrs) {
		l, err := listen(ctx, allowed, prefix.Addr())
		if needsAttention(err) {
			for _, l := range listeners {
				l.Close()
			}
			return nil, err
		}
		if err != nil {
			why = err
			r.notes = append(r.notes, err.Error())
			continue
		}
		listeners = append(listeners, l)
		r.endpoints = append(r.endpoints, pairing.Endpoint{Prefix: prefix, Port: l.Addr().(*net.TCPAddr).AddrPort().Port()})
		r.dialer.sources = append(r.dialer.sources, prefix)
	}
	if len(listeners) == 0 {
		return nil, why
	}
	r.listener = merge(listeners)
	return r, nil
}

// onListener makes the one rail of a listener that the host program supplied. If
// that has no address of its own, it is reached at those of the interfaces.
func onListener(l net.Listener, interfaces []btl.Interface, opts options) ([]*rail, error) {
	at, err := netip.ParseAddrPort(l.Addr().String())
	if err != nil {
		return nil, fmt.Errorf("the listener's address %q is not an IP address and a port", l.Addr())
	}
	addr := at.Addr().Unmap()
	r := &rail{name: "listener", listener: l, dialer: &dialer{options: opts}}
	var prefixes []netip.Prefix
	for _, ifc := range interfaces {
		for _, p := range ifc.Addrs {
			if p.Addr() == addr {
				r.name = ifc.Name
			}
			if p.Addr() == addr || (addr.IsUnspecified() && (addr.Is6() || p.Addr().Is4())) {
				prefixes = append(prefixes, p)
			}
		}
	}
	if len(prefixes) == 0 {
		prefixes = append(prefixes, netip.PrefixFrom(addr, addr.BitLen()))
	}
	for _, p := range pairing.Dialable(prefixes) {
		r.endpoints = append(r.endpoints, pairing.Endpoint{Prefix: p, Port: at.Port()})
	}
	if len(r.endpoints) == 0 {
		return nil, fmt.Errorf("the listener on %v has no address that a peer could dial", at)
	}
	return []*rail{r}, nil
}

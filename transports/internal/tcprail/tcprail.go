// Package tcprail is the addressing and the socket options of TCP rails: where a
// rank listens, what its cards say, and which rail dials which. The tcp and netpoll
// transports share it, and differ only in how they drive a connection.
package tcprail

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/stream"
)

// Guesses at latency, which serve only to order the rails that reach one peer.
const loopbackLatency, networkLatency = 5 * time.Microsecond, 25 * time.Microsecond

// Settings declares the settings that Open reads.
func Settings() []btl.Setting {
	return []btl.Setting{{
		Key:   portsKey,
		Usage: "the ports to listen on, as in 40000-40099; any by default",
	}, {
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
	name     string
	listener net.Listener
	card     card
	dialer   *dialer
	notes    []string
}

// Open returns a module on supplied, if that is not nil, and otherwise one for each
// of job's interfaces. Each starts from the Info and the Engine of shape.
func Open(ctx context.Context, job *btl.Config, supplied net.Listener, shape stream.Config) ([]btl.Module, error) {
	opts := options{unsentLimit: job.Settings.Int("unsent_limit"), ackTimeout: job.Settings.Duration("ack_timeout")}
	ports, err := parsePorts(job.Settings.Text(portsKey))
	if err != nil {
		return nil, err
	}
	ports.start = job.Rank
	if supplied != nil {
		ports = portOf(supplied)
	}
	public, err := resolveAdvertised(ctx, job.Settings.Text(advertiseKey), ports)
	if err != nil {
		return nil, err
	}
	var rails []*rail
	if supplied != nil {
		rails, err = onListener(supplied, job.Interfaces, opts)
	} else {
		rails, err = onInterfaces(ctx, gatewaysFirst(job.Interfaces), ports, opts)
	}
	if err != nil {
		return nil, err
	}
	advertise(rails, public, ports)
	host := thisHost()
	ours := make([]card, len(rails))
	for i, r := range rails {
		r.card.host = host
		ours[i] = r.card
	}
	modules := make([]btl.Module, 0, len(rails))
	for i, r := range rails {
		cfg := shape
		cfg.Listener, cfg.Dial = tunedListener{r.listener, opts}, r.dialer.dial
		cfg.Rail, cfg.Card = i, r.card.encode()
		cfg.Route = func(peer btl.Peer) (stream.Route, error) { return route(ours, i, job.Rank, peer) }
		cfg.Info.Rail, cfg.Info.Notes = r.name, r.notes
		cfg.Info.Latency, cfg.Info.Bandwidth = networkLatency, linkSpeed(r.name)
		if r.card.endpoints[0].addr().IsLoopback() {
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

func closeRails(rails []*rail) {
	for _, r := range rails {
		r.listener.Close()
	}
}

// gatewaysFirst puts ahead the interfaces through which other subnets are reached,
// so that those are the first to be paired with a peer's on another subnet. A
// container bridge leads to no gateway.
func gatewaysFirst(interfaces []btl.Interface) []btl.Interface {
	if len(interfaces) < 2 {
		return interfaces
	}
	gateways := gatewayInterfaces()
	var ahead, behind []btl.Interface
	for _, ifc := range interfaces {
		if gateways[ifc.Name] {
			ahead = append(ahead, ifc)
		} else {
			behind = append(behind, ifc)
		}
	}
	return append(ahead, behind...)
}

// needsAttention reports whether listening on an address has failed for a reason that the
// user must be told of, and can put right.
func needsAttention(err error) bool {
	return errors.Is(err, btl.ErrSetting) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func onInterfaces(ctx context.Context, interfaces []btl.Interface, ports portRange, opts options) ([]*rail, error) {
	var (
		rails   []*rail
		leftOut []error
	)
	for _, ifc := range interfaces {
		if len(rails) == btl.MaxRails {
			leftOut = append(leftOut, fmt.Errorf("%s: the limit is %d rails", ifc.Name, btl.MaxRails))
		} else if r, err := onInterface(ctx, ifc, ports, opts); needsAttention(err) {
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
func onInterface(ctx context.Context, ifc btl.Interface, ports portRange, opts options) (*rail, error) {
	var (
		listeners []net.Listener
		r         = &rail{name: ifc.Name, dialer: &dialer{device: ifc.Name, options: opts}}
		why       = errors.New("it has no address that a peer could dial")
	)
	for _, prefix := range dialable(ifc.Addrs) {
		l, err := ports.listen(ctx, prefix.Addr())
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
		r.card.endpoints = append(r.card.endpoints, endpoint{prefix: prefix, port: l.Addr().(*net.TCPAddr).AddrPort().Port()})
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
	for _, p := range dialable(prefixes) {
		r.card.endpoints = append(r.card.endpoints, endpoint{prefix: p, port: at.Port()})
	}
	if len(r.card.endpoints) == 0 {
		return nil, fmt.Errorf("the listener on %v has no address that a peer could dial", at)
	}
	return []*rail{r}, nil
}

// dialable returns the addresses that belong on a card.
func dialable(prefixes []netip.Prefix) []netip.Prefix {
	prefixes = slices.DeleteFunc(slices.Clone(prefixes), func(p netip.Prefix) bool { return !unicast(p) })
	return prefixes[:min(len(prefixes), maxOwn)]
}

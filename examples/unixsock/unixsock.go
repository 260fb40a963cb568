// Package unixsock is a Railyard transport over Unix sockets. Package
// btl/stream supplies all but the listener and the dialer.
package unixsock

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"runtime"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/stream"
)

func init() { btl.Register(Transport()) }

// Transport returns the transport's declaration.
func Transport() btl.Transport {
	return btl.Transport{Name: "unixsock", Summary: "Unix sockets, within a node", OptIn: true, Open: open}
}

func open(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("only Linux has abstract socket addresses")
	}
	// An abstract address is no file, so even a killed rank leaves nothing.
	listener, err := net.Listen("unix", "@railyard-"+rand.Text())
	if err != nil {
		return nil, err
	}
	module, err := stream.New(cfg, stream.Config{
		Listener: listener,
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", address)
		},
		Route: func(peer btl.Peer) (stream.Route, error) {
			if peer.Node != cfg.Node {
				return stream.Route{}, errors.New("on another node")
			}
			return stream.Route{Addresses: []string{string(peer.Cards[0])}}, nil
		},
		Info: btl.Info{Priority: btl.PriorityNetwork + 1, Intact: true},
	})
	if err != nil {
		return nil, err
	}
	return []btl.Module{module}, nil
}

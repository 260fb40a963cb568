// Package netpoll is an event-driven TCP transport on github.com/cloudwego/netpoll.
// Importing it registers it, and RAILYARD_TRANSPORTS=netpoll selects it.
//
// It has the rails, the handshake and the settings (as RAILYARD_NETPOLL_*) of
// package tcp. Nobody polls its sockets, so it adds nothing to the cost of polling
// other rails, but each frame passes through other goroutines and is copied more
// often. If both are selected, tcp is active and netpoll stands by. It has no TLS.
//
// The library's pollers are shared by the whole process. They start when the
// transport is first opened, and never stop. They read whatever arrives, so it is
// the stack's credits that bound the memory in use.
package netpoll

import (
	"context"
	"errors"
	"fmt"

	"github.com/cloudwego/netpoll"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/stream"
	"github.com/railyard-mpi/railyard/transports/internal/tcprail"
)

func init() { btl.Register(Transport()) }

// Transport returns the transport named "netpoll".
func Transport() btl.Transport {
	return btl.Transport{
		Name:     "netpoll",
		Summary:  "TCP, event-driven on cloudwego/netpoll, with a rail for each interface",
		OptIn:    true,
		Settings: tcprail.Settings(),
		Open:     open,
	}
}

// open listens, dials and shakes hands with the standard library: the sockets that
// netpoll accepts would leak to child processes, and its listener closes one
// descriptor twice.
func open(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
	if cfg.TLS {
		return nil, errors.New("it has no TLS: use the tcp transport")
	}
	if err := startPollers(); err != nil {
		return nil, err
	}
	return tcprail.Open(ctx, cfg, nil, stream.Config{Info: btl.Info{Priority: btl.PriorityNetwork - 1}, Engine: adopt})
}

// startPollers turns into an error the panic that is netpoll's only way of saying
// that it got no descriptors for its pollers.
func startPollers() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("netpoll could not start its pollers; descriptors may have run out (%v)", cause)
		}
	}()
	netpoll.Initialize()
	return nil
}

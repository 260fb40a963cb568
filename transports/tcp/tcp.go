// Package tcp is Railyard's default network transport. Importing it registers it.
//
// It opens one rail for each network interface that the rank may use, on IPv4 and
// IPv6, or one rail on a listener that the host program supplies. On Linux the
// goroutine that waits for a message reads the socket itself.
//
// # Which rail talks to which
//
// Each rail is paired with at most one of a peer's: first with one on the same
// subnet, and then the leftovers with each other in the hope of a route, beginning
// with the interfaces that lead to a gateway. A rail behind NAT is paired by its
// advertised addresses alone.
// Loopback, and any address that both hosts have, such as a container bridge's, is
// used only within one machine and network namespace. Every address of the paired
// rail is tried, and the handshake makes sure of who answers.
//
// # Settings
//
//	RAILYARD_TCP_PORTS          the ports to listen on, as in 40000-40099 (any)
//	RAILYARD_TCP_ADVERTISE      hosts or host:ports at which peers reach this rank through NAT
//	RAILYARD_TCP_UNSENT_LIMIT   bytes that the kernel may hold unsent for a connection (1 MiB)
//	RAILYARD_TCP_ACK_TIMEOUT    how long bytes may wait for the peer before a redial (3s)
//	RAILYARD_TCP_CONNECTIONS    connections for long messages to a peer, where one flow is the limit (4)
package tcp

import (
	"context"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/stream"
	"github.com/railyard-mpi/railyard/transports/internal/tcprail"
)

const (
	maxPayload    = 1 << 20
	eagerLimit    = 64 << 10
	pipelineLimit = 64 << 10
	// A chunk stays in the cache from its sum to its copy, and the two ends work on different ones at once.
	// With its headers it fits in four of the kernel's largest packets, each of which costs some microseconds.
	chunkSize = 254 << 10
)

const connectionsKey = "connections"

func init() { btl.Register(Transport()) }

// Transport returns the transport named "tcp".
func Transport() btl.Transport {
	return btl.Transport{
		Name:    "tcp",
		Summary: "TCP, polled by the waiting goroutine, with a rail for each interface",
		Settings: append(tcprail.Settings(), btl.Setting{
			Key: connectionsKey, Kind: btl.Count, Default: "4", Min: 1, Max: stream.MaxConnections,
			Usage: "connections that may carry long messages to a peer on another machine, where one flow is the limit",
		}),
		Open: open,
	}
}

func open(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
	return tcprail.Open(ctx, cfg, cfg.Listener, stream.Config{Connections: cfg.Settings.Int(connectionsKey), Info: btl.Info{
		Priority:      btl.PriorityNetwork,
		MaxPayload:    maxPayload,
		EagerLimit:    eagerLimit,
		PipelineLimit: pipelineLimit,
		ChunkSize:     chunkSize,
	}})
}

package bml

import (
	"log/slog"
	"net"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// DefaultPeerTimeout is the peer timeout when Config gives none.
const DefaultPeerTimeout = 30 * time.Second

// MaxRanks is the size of the largest job.
const MaxRanks = 1 << 20

// Config describes a rank and the transports that it may use.
type Config struct {
	// Rank is this rank's number, from 0 to Size-1. Size is the number of ranks in the job.
	Rank, Size int
	// Incarnation counts the times that this rank has been replaced.
	Incarnation uint32
	// Node names this rank's failure domain, in at most 255 bytes.
	Node string
	// Secret is known to every rank of the job and to nobody else.
	Secret []byte
	// Transports are opened in order, at most 64 of them. One that cannot
	// work here is left out, unless it is Named.
	Transports []Use
	// LeftOut says, by name, why the program's other transports are not among them. It is only
	// for the error of a peer that cannot be reached.
	LeftOut map[string]string
	// Policy, if not nil, chooses among the rails that reach each peer.
	Policy Policy
	// Interfaces, Excluded and Listener are passed to the transports.
	Interfaces []btl.Interface
	Excluded   []string
	Listener   net.Listener
	// By default the transports that can do so encrypt what leaves a machine. TLS asks them
	// to encrypt everything, and leaves out any that is not confidential. NoTLS asks them to
	// encrypt nothing. Each must be the same on every rank.
	TLS, NoTLS bool
	// Logger gets one line for each Event. Nil discards them.
	Logger *slog.Logger
	// PeerTimeout is the silence on every rail after which a peer has failed.
	// Zero means DefaultPeerTimeout.
	PeerTimeout time.Duration
	// FirstSequence is where the counters that wrap around start: the loss count of each
	// path, and the sequence numbers of the layer above. It must be the same on every
	// rank. Programs leave it zero. Tests set it just below 1<<32, to reach the wrap soon.
	FirstSequence uint32
}

// A Use is a transport with the user's settings for it.
type Use struct {
	Transport btl.Transport
	// Named says that the user asked for the transport, so that it is an
	// error if it cannot work.
	Named bool
	// Settings holds the text of its settings, under their keys.
	Settings map[string]string
}

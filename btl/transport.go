package btl

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
)

// A Transport is a way of moving frames, such as shared memory or TCP.
type Transport struct {
	// Name identifies the transport in settings and messages: a lower-case
	// letter and then up to 31 more letters or digits.
	Name string
	// Summary is one line for `railyard info`.
	Summary string
	// OptIn keeps a registered transport out of use until it is named.
	OptIn bool
	// Settings declares the transport's own settings, which users give as
	// RAILYARD_<NAME>_<KEY>.
	Settings []Setting
	// Open returns one module for each rail, at most MaxRails. An error means
	// that the transport cannot work here, and says why. ctx bounds the call
	// only. Open may keep cfg, and must not change it. It may be called for
	// many ranks at once.
	Open func(ctx context.Context, cfg *Config) ([]Module, error)
}

// ErrSetting is wrapped by an error of Open that comes of a setting's value.
// The rank then fails to start, where it would otherwise do without the transport.
var ErrSetting = errors.New("bad setting")

// MaxRails is the most modules that one transport may open for a rank.
const MaxRails = 16

// Config tells a transport about the rank that opens it. Later releases may
// add fields.
type Config struct {
	// Rank is this rank's number, from 0 to Size-1.
	Rank, Size int
	// Incarnation counts the times that this rank has been replaced.
	Incarnation uint32
	// Node names this rank's failure domain. Ranks on different nodes must
	// not share memory, even if they are on one machine.
	Node string
	// Key is derived from the job's secret and the transport's name. Every
	// rank of the job has the same one, and a stranger does not.
	Key [32]byte
	// Interfaces lists the network interfaces that the transport may use.
	// For a job on one machine it holds only loopback.
	Interfaces []Interface
	// Listener, if not nil, is a listener that the host program supplied for
	// the tcp transport to accept on. The module that uses it closes it.
	Listener net.Listener
	// TLS is true if the job wants its traffic kept secret. Every rank has the
	// same value. A transport is then used only if all its modules are
	// Confidential.
	TLS bool
	// Named is true if the user asked for this transport by name.
	Named bool
	// Logger is never nil.
	Logger *slog.Logger
	// Settings holds a value for each setting that the transport declared.
	Settings Values
}

// An Interface is a network interface and its usable addresses.
type Interface struct {
	Name string
	// Addrs holds each address with the length of its subnet's prefix. It is
	// never empty.
	Addrs []netip.Prefix
}

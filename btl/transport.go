package btl

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
)

// A Transport is a way of moving frames, such as shared memory or TCP. A
// transport's name and settings pass [Validate].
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
	// that the transport cannot work here, and says why. An Open that runs out of
	// something returns an error, and leaves nothing open. The context bounds only
	// the call of Open, and not the modules. Open may keep its Config, and must
	// not change it. Open may be called for many ranks, of one job or of several,
	// at once.
	Open func(ctx context.Context, cfg *Config) ([]Module, error)
}

// ErrSetting may be wrapped by an error of Open that comes of a setting's value.
// The rank then fails to start, where it would otherwise do without the transport.
var ErrSetting = errors.New("bad setting")

// MaxRails is the most modules that one transport may open for a rank.
const MaxRails = 16

// Config tells a transport about the rank that opens it. Later releases may
// add fields.
type Config struct {
	// Config.Rank is this rank's number, from 0 to Size-1, and its peers may have
	// any of the others.
	Rank int
	// Config.Size counts the ranks of the job, which may be one or very many, and a
	// module that opens works at that size.
	Size int
	// Config.Incarnation counts the times that this rank has been replaced, and may
	// have any value.
	Incarnation uint32
	// Node names this rank's failure domain. Ranks whose Config.Node differs in any
	// way must not share memory, even if they are on one machine.
	Node string
	// Key is derived from the job's secret and the transport's name. Every rank of
	// the job has the same Config.Key, and one that differs in any bit is a
	// stranger's.
	Key [32]byte
	// A module listens on the network only at the addresses in Config.Interfaces,
	// which may be none. For a job on one machine it holds only loopback.
	Interfaces []Interface
	// Excluded holds, in lower case, what the user has listed as interfaces to leave
	// out. It is for a transport whose devices have names but no addresses. A module
	// that opens although Config.Excluded names other devices works as it does without.
	Excluded []string
	// Listener, if not nil, is a listener that the host program supplied for
	// the tcp transport to accept on. The module that accepts on Config.Listener
	// closes it, and any other leaves it alone.
	Listener net.Listener
	// TLS is true if the job wants its traffic kept secret. Every rank has the
	// same value. A transport is then used only if all its modules are
	// Confidential. A module that is Confidential under Config.TLS carries frames
	// as it does without, and hides them.
	TLS bool
	// AutoTLS is true, in the place of TLS, if the job wants its traffic kept secret
	// where it leaves a machine. A transport that cannot encrypt ignores it. A module carries
	// frames under Config.AutoTLS as it does without.
	AutoTLS bool
	// Named is true if the user asked for this transport by name. Without
	// Config.Named, Open may decline, but a module that it returns works.
	Named bool
	// Config.Logger is never nil, and the key is never written to it.
	Logger *slog.Logger
	// Settings holds a value for each setting that the transport declared. For any
	// Config.Settings that the declaration allows, Open returns modules or an error.
	Settings Values
}

// An Interface is a network interface and its usable addresses.
type Interface struct {
	Name string
	// Addrs holds each address with the length of its subnet's prefix. Addrs
	// is never empty.
	Addrs []netip.Prefix
}

package mpi

import (
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/lifecycle"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// An Option configures [Main], [Init] or [RunLocal]. Options beat the
// environment, and a later one beats an earlier. The zero Option does nothing.
type Option struct{ apply func(*options) }

type options struct {
	environ    func() []string
	overrides  []settings.Override
	plugins    []btl.Transport
	policy     bml.Policy
	bootstrap  bootstrap.Bootstrap
	listener   net.Listener
	logger     *slog.Logger
	algorithms []Algorithm
	internal   inside.Options
}

func gatherOptions(opts []Option) *options {
	o := &options{environ: os.Environ}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(o)
		}
	}
	return o
}

func (o *options) scheduler() sched.Scheduler { return sched.OrHost(o.internal.Scheduler) }

func (o *options) environment() settings.Environment {
	return settings.NewEnvironment(o.environ(), o.overrides)
}

// forRank returns what the options say about the start of a rank.
func (o *options) forRank() lifecycle.Options {
	return lifecycle.Options{
		Env: o.environment(), Plugins: o.plugins, Policy: o.policy, Listener: o.listener, Logger: o.logger,
		Scheduler: o.scheduler(), FirstSequence: o.internal.FirstSequence,
	}
}

func (o *options) set(option, value string, key ...string) {
	o.overrides = append(o.overrides, settings.Override{Option: option, Variable: settings.Variable(key...), Value: value})
}

func setting(option, key, value string) Option {
	return Option{func(o *options) { o.set(option, value, key) }}
}

// WithEnv takes the place of the process's environment, which is then not read
// at all. env has the form of os.Environ; nil is an empty environment.
//
// The C libraries behind packages ofi and pmix still read the process's own
// FI_* and PMIX_* variables. If env names a PMI or PMIx launcher, the process's
// environment is also where the rank is marked as taken, for its children to see.
// And it is how `railyard info`, or the flag of a plugin, reaches the program.
func WithEnv(env []string) Option {
	return Option{func(o *options) { o.environ = func() []string { return env } }}
}

// WithBootstrap gives the way in which ranks find each other, in place of the
// one that the environment describes. The runtime closes or aborts b, also if
// it fails to start.
func WithBootstrap(b bootstrap.Bootstrap) Option {
	return Option{func(o *options) { o.bootstrap = b }}
}

// WithRoot starts a job with no launcher: the ranks meet at rank 0, which
// listens at address, a host:port. Every rank must give the same secret.
func WithRoot(address string, rank, size int, secret string) Option {
	return Option{func(o *options) {
		o.set("WithRoot", address, settings.Root)
		o.set("WithRoot", strconv.Itoa(rank), settings.Rank)
		o.set("WithRoot", strconv.Itoa(size), settings.Size)
		o.set("WithRoot", secret, settings.Secret)
		o.set("WithRoot", "", settings.SecretFile)
	}}
}

// WithListener makes the tcp transport accept its peers on l. The runtime
// closes l, also if it fails to start.
func WithListener(l net.Listener) Option {
	return Option{func(o *options) { o.listener = l }}
}

// WithLogger sends the runtime's log to l, in place of standard error.
func WithLogger(l *slog.Logger) Option {
	return Option{func(o *options) { o.logger = l }}
}

// WithLogLevel sets the least level that is logged to standard error. It has
// no effect on a logger given by [WithLogger].
func WithLogLevel(level slog.Level) Option {
	name := "off"
	for _, known := range []slog.Level{slog.LevelError, slog.LevelWarn, slog.LevelInfo, slog.LevelDebug} {
		if level <= known {
			name = known.String()
		}
	}
	return setting("WithLogLevel", settings.Log, name)
}

// WithTransports names the transports to use, as in ("shm", "tcp"), or those
// to leave out, as in ("^shm"). A rank can always reach itself.
func WithTransports(names ...string) Option {
	return setting("WithTransports", settings.Transports, strings.Join(names, ","))
}

// WithPlugin adds a transport without registering it, in place of any
// registered one with its name. It is used, and must open, unless the choice
// of transports leaves it out.
func WithPlugin(t btl.Transport) Option {
	return Option{func(o *options) { o.plugins = append(o.plugins, t) }}
}

// WithTransportSetting gives one of a transport's own settings, as the
// variable RAILYARD_<TRANSPORT>_<KEY> does.
func WithTransportSetting(transport, key, value string) Option {
	return Option{func(o *options) { o.set("WithTransportSetting", value, transport, key) }}
}

// WithRailPolicy has p choose among the rails that reach each peer. The rails that it
// passes over stand by for a failover. p must return soon, and must not call the runtime.
// The ranks of [RunLocal] may call it at the same time.
func WithRailPolicy(p bml.Policy) Option {
	return Option{func(o *options) { o.policy = p }}
}

// WithInterfaces gives the interface names or CIDRs for network rails, or,
// after a "^", those to leave out.
func WithInterfaces(names ...string) Option {
	return setting("WithInterfaces", settings.Interfaces, strings.Join(names, ","))
}

// A Checksum says which frames carry checksums.
type Checksum string

// The choices of [WithChecksum].
const (
	ChecksumAuto   Checksum = "auto" // on rails that do not promise intact delivery
	ChecksumAlways Checksum = "always"
	ChecksumNever  Checksum = "never"
)

// WithChecksum says which frames carry checksums. Every rank must choose the same.
func WithChecksum(c Checksum) Option { return setting("WithChecksum", settings.Checksum, string(c)) }

// WithTLS encrypts all tcp traffic if on is true, and leaves out every rail that others could
// read. If on is false it encrypts none, for a network that is trusted. Without this option, tcp
// is encrypted where it leaves the machine. Every rank must choose the same.
func WithTLS(on bool) Option { return setting("WithTLS", settings.TLS, strconv.FormatBool(on)) }

// WithFaults injects faults on every rail, as in "drop=0.01,seed=7", to try a
// program on a bad network. Every rank must do so, or none.
func WithFaults(plan string) Option { return setting("WithFaults", settings.Faults, plan) }

// WithPeerTimeout sets the silence on every rail after which a peer has failed.
func WithPeerTimeout(d time.Duration) Option {
	return setting("WithPeerTimeout", settings.PeerTimeout, d.String())
}

// WithStartTimeout sets how long a rank waits for the others to start. With 0,
// only the context bounds that.
func WithStartTimeout(d time.Duration) Option {
	return setting("WithStartTimeout", settings.StartTimeout, d.String())
}

// A Recovery says what follows a rank's failure under [Main] and [RunLocal].
type Recovery string

// The choices of [WithRecovery].
const (
	RecoverNone     Recovery = "none"     // the job ends
	RecoverContinue Recovery = "continue" // only that rank ends, and the others see ErrPeerFailed
	RecoverRestart  Recovery = "restart"  // the job ends, and railyard run starts it again
	RecoverReplay   Recovery = "replay"   // a replacement catches up from the others' logs, and they wait for it
)

// WithRecovery says what follows a rank's failure. The launcher, if there is
// one, must also let the survivors live.
func WithRecovery(r Recovery) Option { return setting("WithRecovery", settings.Recover, string(r)) }

// WithReplayTries sets the most times that one rank is replaced in a job that has
// no launcher. It is rank 0's value that counts.
func WithReplayTries(n int) Option {
	return setting("WithReplayTries", settings.ReplayTries, strconv.Itoa(n))
}

// WithReplayMemory sets the bytes of memory for the log of sent messages that
// [RecoverReplay] keeps. At half of it a save is due, and the rest goes to files.
func WithReplayMemory(bytes int) Option {
	return setting("WithReplayMemory", settings.ReplayMemory, strconv.Itoa(bytes))
}

// WithReplayDir names the directory for those files, which have no names.
func WithReplayDir(dir string) Option { return setting("WithReplayDir", settings.ReplayDir, dir) }

// WithNode names this rank's node, which is its failure domain. Ranks on
// different nodes share no memory.
func WithNode(name string) Option { return setting("WithNode", settings.Node, name) }

// WithCollectives forces algorithms, as in "allreduce=halving,bcast=ring". Every rank must choose
// the same.
func WithCollectives(list string) Option {
	return setting("WithCollectives", settings.Collectives, list)
}

// WithReproducible keeps the bits of a floating-point reduction from depending on which ranks share
// a node, at the price of more traffic between nodes. Every rank must choose the same.
func WithReproducible(on bool) Option {
	return setting("WithReproducible", settings.Reproducible, strconv.FormatBool(on))
}

// WithEagerLimit sets the longest message, in bytes, that is sent as one
// frame. With 0 each rail uses its own.
func WithEagerLimit(bytes int) Option {
	return setting("WithEagerLimit", settings.EagerLimit, strconv.Itoa(bytes))
}

// WithPipelineLimit sets the longest message, in bytes, that is sent without
// first asking the receiver. With 0 each rail uses its own.
func WithPipelineLimit(bytes int) Option {
	return setting("WithPipelineLimit", settings.PipelineLimit, strconv.Itoa(bytes))
}

// WithChunkSize sets the size, in bytes, of the chunks of a message above the
// pipeline limit. With 0 each rail uses its own.
func WithChunkSize(bytes int) Option {
	return setting("WithChunkSize", settings.ChunkSize, strconv.Itoa(bytes))
}

// WithUnexpectedLimit bounds the bytes that a rank gives to messages which
// arrive before their receives. Beyond it, senders hold their messages back.
func WithUnexpectedLimit(bytes int) Option {
	return setting("WithUnexpectedLimit", settings.UnexpectedLimit, strconv.Itoa(bytes))
}

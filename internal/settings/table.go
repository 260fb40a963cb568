// Package settings holds the one table of Railyard's settings, reads their
// values from options and the environment, and turns them into the choice of
// transports and network interfaces.
package settings

import (
	"slices"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// Prefix starts the name of every variable that Railyard reads.
const Prefix = "RAILYARD_"

// The keys of the table.
const (
	Transports      = "transports"
	Interfaces      = "interfaces"
	Checksum        = "checksum"
	TLS             = "tls"
	Faults          = "faults"
	PeerTimeout     = "peer_timeout"
	StartTimeout    = "start_timeout"
	Recover         = "recover"
	Node            = "node"
	Log             = "log"
	EagerLimit      = "eager_limit"
	PipelineLimit   = "pipeline_limit"
	ChunkSize       = "chunk_size"
	UnexpectedLimit = "unexpected_limit"
	Collectives     = "collectives"
	Reproducible    = "reproducible"
	Rank            = "rank"
	Size            = "size"
	Root            = "root"
	Secret          = "secret"
	SecretFile      = "secret_file"
	Machines        = "machines"
	MachineRank     = "machine_rank"
)

// MaxMachines is the most machines of one job.
const MaxMachines = 1 << 14

// An Entry is one row of the table.
type Entry struct {
	btl.Setting
	// Option names the function of package mpi that sets it, or the field of another package.
	Option string
	// NoFlag marks what a launcher decides for itself.
	NoFlag bool
}

// Variable returns the name of the entry's environment variable.
func (e *Entry) Variable() string { return Variable(e.Key) }

// Flag returns the entry's flag of `railyard run`, without dashes in front, or
// "" if it has none.
func (e *Entry) Flag() string {
	if e.NoFlag {
		return ""
	}
	return strings.ReplaceAll(e.Key, "_", "-")
}

// Variable returns the name of the environment variable for a key of the
// table, or for a transport's name and a key of its own.
func Variable(words ...string) string { return Prefix + strings.ToUpper(strings.Join(words, "_")) }

// TransportFlag returns the flag for a key of a transport's own, without dashes in front.
func TransportFlag(transport, key string) string {
	return transport + "-" + strings.ReplaceAll(key, "_", "-")
}

// Table returns every setting that does not belong to a transport, in the
// order of the documentation.
func Table() []Entry {
	return append([]Entry{
		{Option: "WithTransports", Setting: btl.Setting{
			Key:   Transports,
			Usage: "transports to use (shm,tcp) or to leave out (^shm); a rank can always reach itself",
		}},
		{Option: "WithInterfaces", Setting: btl.Setting{
			Key:   Interfaces,
			Usage: "interface names or CIDRs for network rails, or ^ and those to leave out",
		}},
		{Option: "WithChecksum", Setting: btl.Setting{
			Key: Checksum, Kind: btl.Choice, Choices: []string{"auto", "always", "never"}, Default: "auto",
			Usage: "which frames carry checksums: auto (on rails that are not intact), always or never",
		}},
		{Option: "WithTLS", Setting: btl.Setting{
			Key: TLS, Kind: btl.Choice, Choices: []string{"auto", "on", "off"}, Default: "auto",
			Usage: "where tcp is encrypted with TLS 1.3: auto (where it leaves the machine), on (everywhere, leaving out every rail that others could read) or off",
		}},
		{Option: "WithFaults", Setting: btl.Setting{
			Key:   Faults,
			Usage: "faults to inject on every rail, as in drop=0.01,dup=0.01,reorder=0.01,corrupt=0.01,seed=7",
		}},
		{Option: "WithPeerTimeout", Setting: btl.Setting{
			Key: PeerTimeout, Kind: btl.Duration, Min: int64(time.Millisecond), Default: "30s",
			Usage: "silence on every rail after which a peer has failed",
		}},
		{Option: "WithStartTimeout", Setting: btl.Setting{
			Key: StartTimeout, Kind: btl.Duration, Default: "5m",
			Usage: "how long a rank waits for the others to start, or for a replacement; 0 sets no limit",
		}},
		{Option: "WithRecovery", Setting: btl.Setting{
			Key: Recover, Kind: btl.Choice, Choices: []string{"none", "continue", "restart", "replay"}, Default: "none",
			Usage: "what follows a rank's failure: none (the job ends), continue (the survivors go on), restart (it starts again) or replay (only that rank does)",
		}},
		{Option: "WithNode", Setting: btl.Setting{
			Key:   Node,
			Usage: "this rank's node name and failure domain; the host name by default",
		}},
		{Option: "WithLogLevel", Setting: btl.Setting{
			Key: Log, Kind: btl.Choice, Choices: []string{"debug", "info", "warn", "error", "off"}, Default: "warn",
			Usage: "least level logged to standard error: debug, info, warn, error or off",
		}},
		{Option: "WithEagerLimit", Setting: btl.Setting{
			Key: EagerLimit, Kind: btl.Size, Max: btl.MaxPayloadLimit, Default: "0",
			Usage: "longest message sent as one frame; 0 leaves it to each rail",
		}},
		{Option: "WithPipelineLimit", Setting: btl.Setting{
			Key: PipelineLimit, Kind: btl.Size, Max: btl.MaxPayloadLimit, Default: "0",
			Usage: "longest message sent without first asking the receiver; 0 leaves it to each rail",
		}},
		{Option: "WithChunkSize", Setting: btl.Setting{
			Key: ChunkSize, Kind: btl.Size, Max: btl.MaxPayloadLimit, Default: "0",
			Usage: "size of the chunks of a longer message; 0 leaves it to each rail",
		}},
		{Option: "WithUnexpectedLimit", Setting: btl.Setting{
			Key: UnexpectedLimit, Kind: btl.Size, Min: 16 << 10, Max: 1 << 30, Default: "64 MiB",
			Usage: "memory that a rank gives to messages which arrive before their receives",
		}},
		{Option: "WithCollectives", Setting: btl.Setting{
			Key: Collectives, Default: "auto",
			Usage: "algorithms to force, as in allreduce=halving,bcast=ring; flat ignores which ranks share a node",
		}},
		{Option: "WithReproducible", Setting: btl.Setting{
			Key: Reproducible, Kind: btl.Switch, Default: "off",
			Usage: "on gives floating-point reductions the same bits wherever the ranks run, and sends more between nodes",
		}},
		{Option: "WithRoot", NoFlag: true, Setting: btl.Setting{
			Key:   Rank,
			Usage: "with no launcher: this rank's number, from 0; JOB_COMPLETION_INDEX by default",
		}},
		{Option: "WithRoot", NoFlag: true, Setting: btl.Setting{
			Key:   Size,
			Usage: "with no launcher: the number of ranks",
		}},
		{Option: "WithRoot", Setting: btl.Setting{
			Key:   Root,
			Usage: "the host:port at which the launcher of machine 0, or with no launcher rank 0, listens for the others",
		}},
		{Option: "WithRoot", NoFlag: true, Setting: btl.Setting{
			Key:   Secret,
			Usage: "text that all who meet at the root know, and nobody else does",
		}},
		{Option: "WithRoot", Setting: btl.Setting{
			Key:   SecretFile,
			Usage: "a file that holds the secret",
		}},
		{Setting: btl.Setting{
			Key: Machines, Kind: btl.Count, Max: MaxMachines, Default: "0",
			Usage: "for railyard run: how many machines run ranks, with any further launchers as spares; 0 is one for each task of the scheduler",
		}},
		{Setting: btl.Setting{
			Key:   MachineRank,
			Usage: "for railyard run: this launcher's number, from 0; by default the scheduler's, or else any that is free",
		}},
	}, slices.Concat(storeTable(), scheduleTable(), replayTable())...)
}

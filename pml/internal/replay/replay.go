// Package replay lets a new incarnation of a rank, its replacement, run the program again and
// catch up with the others, who only wait.
//
// Invariant: a replacement sends again, bit for bit, every message that a living rank has had
// from an earlier incarnation, or else the job gives up on replay. One that does is a rank that
// could have been there all along. All the rest only helps it to.
//
//	note.go     what replay knows of one operation
//	send.go     log each message, and feed the peer from the log
//	arrival.go  count what arrives, and keep open what a death cuts short
//	outcome.go  record what could differ between runs, and repeat it
//	look.go     the same, for tests, probes and waits for several
//	holder.go   keep those records on another rank
//	rejoin.go   see a peer die, and tell its replacement where it stands
//	step.go     divide the run into epochs, which a replacement can skip
//
// Every method is called with the engine locked. Those that mpi and ckpt call are described by
// the Replayer of the package that is imported here as contract.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"time"

	contract "github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/msglog"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A Host is what replay needs of the engine. Its ranks are the job's.
type Host interface {
	// Now reads a clock that never goes back.
	Now() time.Duration
	// Go runs f concurrently.
	Go(f func())
	// Await makes progress until ready reports true, or returns false when ctx has ended.
	// Wake has ready asked again.
	Await(ctx context.Context, ready func() bool) bool
	Wake()
	// WantTick asks for the next health tick, even if the rank is idle.
	WantTick()
	// Closing reports whether the engine has begun to close.
	Closing() bool

	// Tell queues a sequenced frame for a rank.
	Tell(rank int, f wire.Frame)
	// Schedule asks for Tend to be called for a rank soon.
	Schedule(rank int)
	// Fault says that a rank has broken the protocol.
	Fault(rank int, what string)
	// Reachable reports whether a rank can be reached, and has not gone.
	Reachable(rank int) bool
	// Node returns the node of a rank.
	Node(rank int) string
	// Peer describes the engine's dealings with a rank.
	Peer(rank int) PeerFacts
}

// PeerFacts describes the engine's dealings with a rank's present incarnation.
type PeerFacts struct {
	Incarnation uint32
	// Used is false if the engine has had none, and the rest is then zero.
	Used, Gone bool
	// Backlogged says that a send to it has yet to be numbered.
	Backlogged bool
	// Polled says that the program has lately probed in vain for a message that may be its.
	Polled bool
	// Held is the memory of its unexpected messages, and Received counts all that have arrived.
	Held     int
	Received uint64
}

// A Comm is a communicator whose messages are logged.
type Comm interface {
	ID() uint64
	Size() int
	Label() string
	// Carry queues a send for a message from the log. The engine sends it with the note's Number,
	// and calls Carried when it is done.
	Carry(m Message, n *Note) Op
}

// Config describes this rank, and what the user has asked of replay.
type Config struct {
	contract.Config
	Rank, Size  int
	Incarnation uint32
	Logger      *slog.Logger
	// Store has the engine's stored messages.
	Store *stored.Messages
}

// A Replayer is one engine's part in replay.
type Replayer struct {
	cfg  Config
	host Host

	pool    msglog.Pool
	peers   []*peer // by rank; nil until one is needed
	inUse   []*peer
	notes   fifo.List[Note]
	spares  pool.Spares[Note]
	scratch [16]byte

	partial  map[stored.Ref]place // the stored messages that came without all their bytes
	outcomes outcomes
	records  records
	steps    steps
	rejoin   rejoin

	// forbidden is why a death could not be replayed: until the next checkpoint, or else for good.
	forbidden error
	forGood   bool
	failure   error // why it has given up
}

// A peer is this rank's dealings with another, over all its incarnations.
type peer struct {
	rank int
	feed
	heard   map[laneKey]*heardLane
	pace    pace
	holding holding

	down      bool // it has died, and has no replacement yet
	downSince time.Duration
	replaced  bool // ever

	// A replacement and each other rank exchange welcomes.
	welcomed bool // this rank's has gone out
	greeted  bool // the peer's has come
	awaited  bool // the peer's is due, and nothing is carried to it until then
	// early says that it is a replacement which has yet to restore its checkpoint.
	early bool
}

// A laneKey names the messages from one rank to another that are numbered together.
type laneKey struct {
	comm  uint64
	epoch uint32
}

func (k laneKey) compare(other laneKey) int {
	return cmp.Or(cmp.Compare(k.epoch, other.epoch), cmp.Compare(k.comm, other.comm))
}

// New returns the replayer of a rank that has sent nothing yet.
func New(cfg Config, host Host) *Replayer {
	cfg.Patience = cmp.Or(cfg.Patience, sched.Forever)
	return &Replayer{
		cfg: cfg, host: host,
		pool:     msglog.Pool{Budget: cfg.Memory, Dir: cfg.Dir},
		peers:    make([]*peer, cfg.Size),
		partial:  make(map[stored.Ref]place),
		outcomes: outcomes{streams: make(map[key]uint64), past: make(map[key]outcome)},
		steps:    steps{based: host.Now()},
		rejoin:   rejoin{catchingUp: cfg.Incarnation > 0},
	}
}

func (r *Replayer) peer(rank int) *peer {
	p := r.peers[rank]
	if p == nil {
		p = &peer{rank: rank, feed: newFeed(&r.pool), heard: make(map[laneKey]*heardLane)}
		r.peers[rank] = p
		r.inUse = append(r.inUse, p)
	}
	return p
}

// Handle acts on a frame from a rank, whose kind is of wire.Replay.
func (r *Replayer) Handle(rank int, k wire.Kind, h wire.Header) {
	switch p := r.peer(rank); k {
	case wire.KindOutcome:
		r.outcomeArrived(p, wire.DecodeOutcome(h))
	case wire.KindOutcomesWhole:
		r.wholenessArrived(p, wire.DecodeOutcomesWhole(h))
	case wire.KindOutcomesAck:
		r.outcomesAckArrived(p, wire.DecodeOutcomesAck(h))
	case wire.KindPastOutcome:
		r.pastOutcomeArrived(p, wire.DecodePastOutcome(h))
	case wire.KindPastDigest:
		r.pastDigestArrived(p, wire.DecodePastDigest(h))
	case wire.KindPastHole:
		r.pastHoleArrived(p, wire.DecodePastHole(h))
	case wire.KindWelcome:
		r.welcomeArrived(p, wire.DecodeWelcome(h))
	case wire.KindReady:
		p.early = false
		r.host.Schedule(rank)
	case wire.KindMore:
		if p.saturated() {
			p.asked += spareCarriers
			r.host.Schedule(rank)
		}
	default:
		r.host.Fault(rank, wire.Unhandled)
	}
}

// Tend queues what is due to a living rank.
func (r *Replayer) Tend(rank int) {
	p := r.peers[rank]
	if p == nil {
		return
	}
	if p.holding.owed != 0 {
		r.host.Tell(rank, wire.OutcomesAck{Count: p.holding.owed}.Encode())
		p.holding.owed = 0
	}
	r.carry(p)
}

// Forbid rules replay out until the next checkpoint, or for good. What happens before Restore
// is run again by every replacement, and so counts for good.
func (r *Replayer) Forbid(why error, forGood bool) {
	if r.rejoin.catchingUp || r.rejoin.down > 0 {
		r.fallBack(why)
	}
	if r.forbidden == nil || forGood && !r.forGood {
		r.forbidden = why
		r.tellWholeness()
	}
	r.forGood = r.forGood || forGood || r.steps.job.resume == 0
}

func (r *Replayer) fallBack(why error) {
	if r.failure != nil || r.host.Closing() {
		return
	}
	failure := fmt.Errorf("%w: %w", contract.ErrImpossible, why)
	r.failure = failure
	r.host.Go(func() { r.cfg.GiveUp(failure) })
	r.host.Wake()
}

func (r *Replayer) diverge(how string) {
	r.fallBack(fmt.Errorf("the replacement of rank %d has diverged: %s", r.cfg.Rank, how))
}

// await makes progress until ready reports true, or says why it never will.
func (r *Replayer) await(ctx context.Context, ready func() bool) error {
	switch {
	case !r.host.Await(ctx, func() bool { return r.failure != nil || r.host.Closing() || ready() }):
		return ctx.Err()
	case r.failure == nil && r.host.Closing():
		return errs.ErrClosed
	}
	return r.failure
}

// Crowded reports whether so much has been kept since the last checkpoint that it is time for another.
func (r *Replayer) Crowded() bool {
	outcomes := max(len(r.records.own)-r.records.pinned, len(r.outcomes.streams))
	return r.forbidden == nil && r.steps.job.resume != 0 &&
		(r.steps.logged >= r.cfg.Memory/2 || r.steps.lanes >= maxLanes*3/4 || outcomes >= maxOutcomes/8)
}

// LogBytes returns the size of the logs, on the heap and in files.
func (r *Replayer) LogBytes() (heap, spilled int) { return r.pool.Heap(), r.pool.Spilled() }

// Carriers returns the number of carriers that are under way.
func (r *Replayer) Carriers() (n int) {
	for _, p := range r.inUse {
		n += p.carriers
	}
	return n
}

// Trim lets go of what is kept for operations to come, beyond some.
func (r *Replayer) Trim(keep int) { r.spares.Trim(keep) }

// Close fails the sends that were never carried, and frees the logs.
func (r *Replayer) Close() {
	for _, p := range r.inUse {
		p.finishAll(errs.ErrClosed)
		p.log.Trim(0, math.MaxUint32)
	}
	r.host.Wake()
}

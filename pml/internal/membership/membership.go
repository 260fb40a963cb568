// Package membership decides which ranks are still in the job, and tells the others.
//
// Invariant: an incarnation of a rank goes at most once, and for good. It goes as having
// left only if it closed, and a verdict without proof crosses nodes only if it was witnessed.
//
//	member.go   what this rank knows of one peer
//	verdict.go  a peer has failed or left: the news is weighed, spread and carried out
//	doubt.go    a peer is silent: this rank seeks a witness, and then dismisses it
//	watch.go    with no launcher, the ranks watch their neighbours in a tree
//	leave.go    with no launcher, a rank hands over what it knows before it goes
//	linger.go   a rank that closes waits for its acks, and says goodbye
//
// Whether a path works is not decided here, but in bml and in package reliable.
package membership

import (
	"iter"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A Host is what a Job needs of the engine.
type Host interface {
	// Find returns the member for a rank's present incarnation, or nil if it has never been used.
	Find(rank int) *Member
	// Reach is Find, but makes the member if need be. If no rail reaches it, it has gone.
	Reach(rank int) *Member
	// Record is Find, but makes a member with no route if need be.
	Record(rank int) *Member
	// Members yields those that have had a route, in an order that repeats.
	Members() iter.Seq[*Member]
	// Incarnation returns the latest that is known of a rank.
	Incarnation(rank int) uint32
	// Node returns the node of a rank.
	Node(rank int) string

	// Drain takes in the frames that have arrived, and answers them.
	Drain()
	// Flush sends the frames that modules have held back.
	Flush()
	// WantTick asks for the next health tick, even if the rank is idle.
	WantTick()
	// Paused returns for how long this rank did not run, if that ended within the given time.
	Paused(within time.Duration) time.Duration
	// Replaces reports whether a rank that dies now will be replaced. Each rank must then see a
	// death for itself, in its place among the replacements, so none is spread.
	Replaces() bool

	// GaveUp says that this rank has given another up without proof.
	GaveUp(rank int, incarnation uint32, cause error)
	// Aborted says that another rank has ended the job.
	Aborted(code int, why error)
	// Expire ends this rank, since the job goes on without it.
	Expire(cause error)
}

// Config describes this rank.
type Config struct {
	Rank, Size  int
	Incarnation uint32
	Node        string
	PeerTimeout time.Duration
	// Now reads a clock that never goes back.
	Now func() time.Duration
	// Leaving is called when this rank, under the watch, begins to leave. No frame that is
	// queued from then on will be waited for.
	Leaving func()
}

// A Job is this rank's view of who is in the job.
type Job struct {
	cfg  Config
	host Host
	gone int // how many members have

	pending []Verdict
	spread  []Verdict // what every member that is contacted is told
	givenUp []Verdict // those without proof

	// These say why this rank is ending, if it is.
	closing   bool
	resigned  bool // the others have been told that it fails
	expired   bool // it is ending by itself
	dismissed bool // that is because the job has given it up
	aborted   bool // another rank has ended the job

	watch
	leave
	linger
}

// New returns the view of a rank that knows of no other yet.
func New(cfg Config, host Host) Job { return Job{cfg: cfg, host: host} }

// Gone returns how many members have gone.
func (j *Job) Gone() int { return j.gone }

func (j *Job) isNear(rank int) bool { return j.host.Node(rank) == j.cfg.Node }

// approach is Host.Reach for a rank that the program may have no use for, and that may have left.
func (j *Job) approach(rank int) *Member {
	fresh := j.host.Find(rank) == nil
	m := j.host.Reach(rank)
	if fresh && m.route() != nil {
		m.route().DelayFailureLog()
	}
	return m
}

// Handle acts on a frame of the part wire.Membership. The path is needed only for a trial.
func (m *Member) Handle(k wire.Kind, path *bml.Path, h wire.Header, payload []byte) {
	switch k {
	case wire.KindDeath:
		m.deathArrived(decodeVerdict(h, payload))
	case wire.KindLeavers:
		m.leaversArrived(payload)
	case wire.KindLeave:
		m.leaveArrived(decodeVerdict(h, payload))
	case wire.KindRelease:
		m.releaseArrived(wire.DecodeRelease(h))
	case wire.KindGoodbye:
		m.goodbyeArrived()
	case wire.KindTrial:
		m.trialArrived(path, wire.DecodeTrial(h), len(payload))
	case wire.KindDismissal:
		m.dismissalArrived(wire.DecodeVerdict(h))
	default:
		m.Fault(wire.Unhandled)
	}
}

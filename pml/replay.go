package pml

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/railyard-mpi/railyard/internal/replay"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/msglog"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// Replay lets a new incarnation of a rank run its program again, and catch up with
// the others, who only wait:
//
//	replay_send.go     log each message, and feed the peer from the log
//	replay_arrival.go  count what arrives, and keep open what a death cuts short
//	replay_outcome.go  record what could differ between runs, and repeat it
//	replay_records.go  keep those records on another rank
//	replay_rejoin.go   see a peer die, and tell its replacement where it stands
//	replay_step.go     divide the run into epochs, which a replacement can skip
//	replay_door.go     let mpi and ckpt in
//
// That the result is right rests on one check: the replacement must send again,
// bit for bit, every message that a living rank has had from it. It then is a rank
// that could have been there all along. All the rest only helps it to.

// A replayer is an engine's part in replay. [replay.Replayer] describes its exported methods.
type replayer struct {
	e   *Engine
	cfg replay.Config

	pool           msglog.Pool
	correspondents []*correspondent // by rank; nil until one is needed
	inUse          []*correspondent
	notes          freeList[opNote]
	scratch        [16]byte

	arrivals arrivals
	outcomes outcomes
	records  records
	steps    steps
	rejoin   rejoin

	// forbidden is why a death could not be replayed: until the next checkpoint,
	// or else for good.
	forbidden error
	forGood   bool
	failure   error // why it has given up
}

// A correspondent is this rank's dealings with another, over all its incarnations.
type correspondent struct {
	rank int
	feed
	heard map[laneKey]*heardLane
	pace  pace
	ward  ward

	down      bool // it has died, and has no replacement yet
	downSince time.Duration
	replaced  bool // ever
	// Of two ranks of which one is a replacement, each welcomes the other. This one's
	// welcome has gone out if welcomed, and the other's has come if greeted.
	welcomed, greeted, awaited bool
	// early says that it is a replacement which has yet to restore its checkpoint.
	early bool
}

// A laneKey names the messages from one rank to another that are numbered together.
type laneKey struct {
	comm  CommID
	epoch uint32
}

func (k laneKey) compare(other laneKey) int {
	return cmp.Or(cmp.Compare(k.epoch, other.epoch), cmp.Compare(k.comm, other.comm))
}

// An opNote is what replay knows of an op on a logged communicator.
type opNote struct {
	sighting
	place     place  // of a receive's message
	scattered []byte // see replayDoor.Scatters

	serial  uint64          // of a send's record
	number  uint64          // what a carrier sends in the place of one
	to      *correspondent  // set if the op is a carrier
	segment *msglog.Segment // where a carrier's payload lies
	carrier Request         // of the program's send, once it has one
}

func newReplayer(e *Engine, cfg replay.Config) *replayer {
	r := &replayer{e: e, cfg: cfg, correspondents: make([]*correspondent, e.cfg.Rails.Size)}
	r.cfg.Patience = cmp.Or(cfg.Patience, sched.Forever)
	r.pool = msglog.Pool{Budget: cfg.Memory, Dir: cfg.Dir}
	r.arrivals.partial = make(map[slab.Ref]place)
	r.outcomes.streams = make(map[CommID]uint64)
	r.outcomes.past = make(map[CommID]outcome)
	r.steps.based = e.sched.Now()
	r.rejoin.catchingUp = e.cfg.Rails.Incarnation > 0
	return r
}

// logged reports whether the communicator's messages go through the log.
func (c *Comm) logged() bool { return c.e.replay != nil && !c.exempt && !c.unlogged }

func (r *replayer) Exclude(c *Comm) {
	r.e.lock()
	defer r.e.unlock()
	c.unlogged = true
}

func (r *replayer) RevokeAfter(c *Comm, deaths uint64) {
	r.e.enter()
	defer r.e.unlock()
	c.mortal = true
	if r.deaths() != deaths && !r.e.closer.ended {
		r.e.revoke(c.group)
		r.e.sendDue()
	}
}

func (r *replayer) with(rank int) *correspondent {
	to := r.correspondents[rank]
	if to == nil {
		to = &correspondent{rank: rank, heard: make(map[laneKey]*heardLane)}
		to.init(&r.pool)
		r.correspondents[rank] = to
		r.inUse = append(r.inUse, to)
	}
	return to
}

func (r *replayer) noteOf(o *op) *opNote {
	if o.note == nil {
		o.extras().note = r.notes.get()
		*o.note = opNote{}
	}
	return o.note
}

func (r *replayer) Forbid(why string) {
	r.e.enter()
	defer r.e.unlock()
	r.forbid(errors.New(why), true)
}

// forbid rules replay out until the next checkpoint, or for good. What happens
// before Restore is run again by every replacement, and so counts for good.
func (r *replayer) forbid(why error, forGood bool) {
	if r.rejoin.catchingUp || r.rejoin.down > 0 {
		r.giveUp(why)
	}
	if r.forbidden == nil || forGood && !r.forGood {
		r.forbidden = why
		r.entrust()
	}
	r.forGood = r.forGood || forGood || r.steps.job.resume == 0
}

func (r *replayer) giveUp(why error) {
	if r.failure != nil || r.e.closer.begun {
		return
	}
	r.failure = fmt.Errorf("%w: %w", replay.ErrImpossible, why)
	r.e.sched.Go(func() { r.cfg.GiveUp(r.failure) })
	r.nudge()
}

func (r *replayer) Crowded() bool {
	r.e.lock()
	defer r.e.unlock()
	return r.forbidden == nil && r.steps.job.resume != 0 &&
		(r.steps.logged >= r.cfg.Memory/2 || r.steps.lanes >= maxLanes*3/4 ||
			max(len(r.records.own)-r.records.pinned, len(r.outcomes.streams)) >= maxOutcomes/8)
}

// nudge wakes those who wait for something other than an op.
func (r *replayer) nudge() {
	w := &r.e.waiters
	for _, s := range w.parked {
		if s.forAny {
			w.ring(s)
		}
	}
}

// shutDown fails the sends that were never carried, and frees the logs.
func (r *replayer) shutDown() {
	for _, to := range r.inUse {
		to.finishAll(r.e, ErrClosed)
		to.log.Trim(0, math.MaxUint32)
	}
	r.nudge()
}

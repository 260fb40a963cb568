package root

import (
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// A run is the job from the start of all its ranks until all have ended.
type run struct {
	*Root
	plan  protocol.Plan // what all machines' have in common
	began time.Time
	// followsCheckpoints is true if an earlier run has had a checkpoint manager open.
	followsCheckpoints bool

	ranks []*rank // the latest process of each
	sites []*site // by machine
	alive int     // ranks that have not exited
	// writing has the processes that have exited, and still have output to write.
	writing map[protocol.Birth]*rank
	// owed counts the answers to Start and to End that have yet to come.
	owed    int
	fence   fence
	barrier barrier
	leavers []byte // Left notices not yet sent
	gone    int    // counts the ranks that have left or exited
	verdict verdict
	replays replays
	inquiry *inquiry // the one under way, if any
	asked   int      // counts the inquiries
	stall   stall

	// ending is the signal that the ranks were last sent to end them, or 0.
	ending syscall.Signal
	// stopping is true once the job has been asked to save and stop.
	stopping bool
}

func newRun(r *Root) *run {
	j := &run{
		Root: r, began: time.Now(), followsCheckpoints: r.history.Checkpoints, alive: r.ranks, writing: make(map[protocol.Birth]*rank),
		fence: newFence(r.ranks), replays: replays{deaths: make(map[int]*protocol.Failure)}, stall: newStall(r.Patience, slices.Max(r.Shares)),
	}
	j.plan = protocol.Plan{
		Ranks: r.ranks, Secret: control.NewSecret(), Traced: r.Timeline != nil, OneMachine: r.OneMachine,
		Mapping: pmi.Mapping(r.Shares), Typed: r.Console != nil && r.Console.Input.Typed(),
	}
	for number, count := range r.Shares {
		s := &site{number: number, first: len(j.ranks), count: count, stopWaiting: func() {}}
		j.sites = append(j.sites, s)
		for range count {
			j.ranks = append(j.ranks, &rank{Birth: protocol.Birth{Rank: len(j.ranks)}, site: s})
		}
	}
	return j
}

// toEnd runs the ranks, and returns why they did not run to their end, or nil.
func (j *run) toEnd() *protocol.Failure {
	j.sendView()
	for _, s := range j.sites {
		j.brief(s)
		j.start(s, nil)
	}
	j.after(j.stall.interval, j.watch)
	ended := func() bool { return j.alive == 0 && j.owed == 0 }
	written := func() bool { return ended() && len(j.writing) == 0 }
	j.loop.Until(func() bool { return written() || ended() && j.hurried })
	j.loop.Within(j.Grace+outputPatience, written)
	if j.inquiry != nil {
		j.conclude(j.inquiry)
	}
	for _, s := range j.sites {
		s.stopWaiting()
	}
	j.broadcast(protocol.Release{})
	return j.result()
}

// after has the loop call event later, if the run lasts that long.
func (j *run) after(d time.Duration, event func()) {
	j.loop.After(d, func() {
		if j.run == j {
			event()
		}
	})
}

// broadcast sends an order to every machine.
func (j *run) broadcast(m protocol.Message) {
	parcel := protocol.Wrap(m)
	for _, s := range j.sites {
		if s.member != nil {
			s.member.line.Send(parcel)
		}
	}
}

// tell sends notices to every rank that is in the job.
func (j *run) tell(notices []byte) {
	if len(notices) > 0 {
		j.broadcast(protocol.Tell{Notices: notices})
	}
}

func (j *run) answerFence(answer []byte) { j.broadcast(protocol.Fence{Answer: answer}) }

func (j *run) hear(s *site, message protocol.Message) {
	switch m := message.(type) {
	case protocol.Spawned:
		s.starts--
		j.owed--
		j.spawned(s, m)
	case protocol.Cards:
		for i, number := range m.Ranks {
			j.carded(j.ranks[number], m.Cards[i])
		}
	case protocol.Saving:
		s.saving = m
		j.remember(&j.history.Checkpoints, j.allOpened())
	case protocol.Fed:
		j.remember(&j.history.Fed, true)
	case protocol.Left:
		j.leave(j.ranks[m.Rank])
	case protocol.Aborted:
		j.aborted(j.ranks[m.Rank], m)
	case protocol.GivenUp:
		j.givenUp(m)
	case protocol.Exited:
		j.writing[j.ranks[m.Rank].Birth] = j.ranks[m.Rank]
		j.exited(j.ranks[m.Rank], m)
	case protocol.Drained:
		j.drained(j.writing[m.Birth])
	case protocol.Departing:
		j.departs(s, m.Ranks)
	case protocol.Answers:
		j.answered(s, m)
	case protocol.Pulsed:
		s.pulse = &m
	case protocol.UsesPMI:
		j.replays.obstacle = "the ranks use PMI, which knows no replacements"
	case protocol.PMIBarrier:
		j.atBarrier(m.Values)
	}
}

// remember notes in the job's history that something has come true.
func (j *run) remember(fact *bool, is bool) {
	if is && !*fact {
		*fact = true
		j.viewChanged()
	}
}

func (j *run) allOpened() bool {
	return !slices.ContainsFunc(j.sites, func(s *site) bool { return !s.saving.All })
}

func (j *run) inputSpent() bool {
	return j.ranks[0].inputSpent || j.Console != nil && j.Console.Input.Spent()
}

func (j *run) spawned(s *site, m protocol.Spawned) {
	for _, number := range m.Unstarted {
		j.drop(j.ranks[number])
	}
	if f := m.Failure; f != nil && j.Spread {
		j.failWith(&protocol.Failure{Rank: -1, Code: f.Code, Reason: s.member.String() + ": " + f.Reason})
	} else if f != nil {
		j.failWith(f)
	}
}

// drop forgets a rank that will not be started.
func (j *run) drop(r *rank) {
	if !r.exited {
		r.exited = true
		j.alive--
	}
}

// failWith ends the run with a failure that is beyond doubt.
func (j *run) failWith(f *protocol.Failure) {
	j.verdict.impose(f)
	j.end(protocol.End{Signal: syscall.SIGTERM})
}

// end gives the order, unless the run is ending already, and kills all ranks after the grace.
func (j *run) end(order protocol.End) {
	if j.ending != 0 && order.Signal != syscall.SIGKILL {
		return
	}
	j.ending = order.Signal
	j.broadcast(order)
	for _, s := range j.sites {
		if s.member == nil {
			for _, r := range j.ranksOf(s) {
				j.drop(r)
			}
		} else if order.SpareDeparting {
			s.departing = true
			j.owed++
		}
	}
	if order.Signal != syscall.SIGKILL {
		j.after(j.Grace, j.kill)
	}
}

func (j *run) kill() { j.end(protocol.End{Signal: syscall.SIGKILL}) }

// result returns why the job did not run to its end, or nil.
func (j *run) result() *protocol.Failure {
	f := j.replays.explain(j.verdict.result(len(j.ranks)))
	stopped := slices.IndexFunc(j.ranks, func(r *rank) bool { return r.stopped != 0 })
	switch {
	case f != nil || stopped < 0:
		return f
	case j.ranks[stopped].stopped == control.CodeHalted:
		return &protocol.Failure{Rank: -1, Code: control.CodeHalted, Reason: "the job has been halted at a checkpoint; run it again to go on"}
	}
	return stoppedAtCheckpoint()
}

package root

import (
	"maps"
	"slices"
	"strings"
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

// A site is one machine's part in a run.
type site struct {
	number, first, count int
	// member is the launcher that has had the Plan, or nil.
	member *member
	// starts counts the answers to Start that it owes, and departing is true if it owes that to End.
	starts    int
	departing bool
	saving    protocol.Saving
	pulse     *protocol.Pulsed // its last, or nil while it owes one
	// stopWaiting ends the limit on the wait for its next launcher.
	stopWaiting func()
}

// A barrier gathers one barrier of PMI from the machines.
type barrier struct {
	arrived int
	values  map[string]string
	broken  bool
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

// brief gives a machine's launcher its part.
func (j *run) brief(s *site) {
	s.member, s.saving, s.pulse = j.machines[s.number], protocol.Saving{}, &protocol.Pulsed{Busy: true}
	plan := j.plan
	plan.Machine, plan.First, plan.Count, plan.History = s.number, s.first, s.count, j.history
	s.member.unready++
	s.send(plan)
}

func (j *run) start(s *site, births []protocol.Birth) {
	s.starts++
	j.owed++
	s.send(protocol.Start{Births: births})
}

func (s *site) send(m protocol.Message) {
	if s.member != nil {
		s.member.send(m)
	}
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

func (j *run) atBarrier(values map[string]string) {
	b := &j.barrier
	if b.arrived == 0 {
		b.values = make(map[string]string)
	}
	maps.Copy(b.values, values)
	b.arrived++
	if b.arrived == len(j.sites) {
		b.arrived = 0
		j.broadcast(protocol.PMIRelease{Values: b.values})
	}
}

// breakBarrier fails PMI's barriers, because of a rank that has gone as how says.
func (j *run) breakBarrier(r *rank, how string) {
	if !j.barrier.broken {
		j.barrier.broken = true
		j.broadcast(protocol.PMIBreak{Reason: (&protocol.Failure{Rank: r.Rank, Reason: how}).Error()})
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

func (j *run) ranksOf(s *site) []*rank { return j.ranks[s.first : s.first+s.count] }

// vacated hears that a machine's ranks have gone with their launcher, as how says.
func (j *run) vacated(machine int, how string) {
	s := j.sites[machine]
	if s.member == nil {
		return
	}
	s.member, s.saving.Any = nil, false
	j.owed -= s.starts
	s.starts = 0
	unwritten := false
	for _, r := range j.writing {
		if r.site == s {
			unwritten = true
			j.drained(r)
		}
	}
	// All are dead before any is judged, or the end of the run would take the rest for unstarted.
	lost := slices.DeleteFunc(slices.Clone(j.ranksOf(s)), func(r *rank) bool { return r.exited })
	for _, r := range lost {
		r.givenUp, r.lost = "", true
		j.ended(r, protocol.Exited{Code: 1, Reason: how, Spared: true, Struck: true})
	}
	if s.departing { // A peer has noticed first.
		s.departing = false
		j.owed--
		j.verdict.add(lost)
	}
	for _, r := range lost {
		j.mourn(r, how)
	}
	switch {
	case len(lost) == 0 && unwritten && j.ending == 0:
		j.failWith(protocol.Failedf("the last of the output %s", how))
	case len(lost) > 0 && j.ending == 0:
		j.say("%s; %s", describeLoss(lost), strings.Replace(lost[0].epilogue, "replacing it", "replacing each", min(len(lost)-1, 1)))
		if j.Recover == protocol.RecoverReplay {
			s.stopWaiting = j.limitWait(j.Vacancy)
		}
	case len(lost) > 0 && !j.verdict.blames(lost):
		j.say("%s", describeLoss(lost))
	}
	j.excuse(s)
}

// seated hears that a machine has a launcher again, and starts the replacements that wait for one.
func (j *run) seated(machine int) {
	s := j.sites[machine]
	s.stopWaiting()
	var births []protocol.Birth
	for _, r := range j.ranksOf(s) {
		if !r.exited {
			births = append(births, r.Birth)
		}
	}
	if births == nil {
		return
	}
	j.brief(s)
	if j.stopping {
		s.send(protocol.AskToStop{})
	}
	if j.fence.roster == nil && j.fence.answer != nil {
		s.send(protocol.Fence{Answer: j.fence.answer})
	}
	j.start(s, births)
}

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

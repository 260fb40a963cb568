// Package root makes every decision about a job: when it starts, which rank is to blame, what is
// replaced or started again, and when it is over. It touches no process and no socket. It hears
// the launchers and gives them orders, in the messages of package protocol.
//
// A job on one machine has a root too, whose only launcher is its own process.
//
// The Root lasts as long as the job and keeps its launchers (members.go). A run is the time from
// starting all ranks until all have ended (run.go).
package root

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/console"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/link"
	"github.com/railyard-mpi/railyard/internal/launch/loop"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/trace"
)

// outputPatience is how long a job that was told to end, and whose ranks have, waits for a
// reader of its output.
const outputPatience = time.Second

// summonsTime is the time within which a root's successor calls at its address.
const summonsTime = 1500 * time.Millisecond

// partingTime bounds each wait for launchers to hear that the job has ended.
const partingTime = 2 * time.Second

// A Config describes a job to its root. What has no comment is as in launch.Config.
type Config struct {
	// Shares has the number of ranks of each machine.
	Shares                             []int
	Program                            string
	Recover                            protocol.Recovery
	Restarts, ReplayTries              int
	Timeout, Patience, Grace, SaveTime time.Duration
	Lost                               func(*protocol.Failure)
	// Started, if not nil, is called once this root is the job's: all machines have come, or it is elected.
	Started func()
	// Timeline is nil unless one is wanted.
	Timeline *trace.Writer

	// The rest is for a job of several launchers.
	Spread     bool
	OneMachine bool
	Timing     link.Timing
	// Launchers counts those that are known to be on their way, spares included.
	Launchers int
	// StartTimeout bounds the wait for the first launchers, and Vacancy that for one to take the
	// place of a lost one. 0 sets no limit.
	StartTimeout, Vacancy time.Duration
	// Console is set if the root has started the other launchers itself. They then use its
	// streams, and end with it, so it needs no majority.
	Console *Console
	// Vacated, if not nil, is told the number that a lost launcher had asked for. It must not block.
	Vacated func(machine int)
	// Summonable is true if a successor of an earlier root at this address would call.
	Summonable bool
	// Inherited is the last View of the root that this one would succeed, or nil.
	Inherited *protocol.View
	// Gone reports whether a launcher of that View is proved to have crashed.
	Gone func(context.Context, protocol.Launcher) bool
}

// A Console is the standard streams of a root.
type Console struct {
	Stdout, Stderr *console.Sink
	Input          *console.Input
}

// A Root is the state of the root's loop. Its exported methods may be called from any goroutine.
type Root struct {
	Config
	loop  *loop.Loop
	ranks int

	members  []*member // in the order of their coming, so the root's own launcher is first
	sessions map[uint64]*member
	machines []*member // by number; nil while there is none
	// silent has the launchers, by id, that have lately been lost without proof, and so may still be running.
	silent   map[uint64]*absence
	viewDue  bool
	election *election // nil unless it is under way

	// came counts all who have ever joined, and cutOff is true once the root has lost its majority.
	came   int
	cutOff bool

	history protocol.History
	run     *run // nil between runs
	// over is set once the job is to end with no further run.
	over *protocol.Failure
	// hurried is true once the job has been told from outside to end.
	hurried bool
	// finished is true once the job has ended with outcome.
	finished bool
	outcome  *protocol.Failure
	// summons has the addresses of the job's true root, if that has called.
	summons []string
	waves   map[syscall.Signal]*wave
	paused  bool
	input   *feed
}

// New returns a root. The first launcher that it admits must be its own.
func New(c Config) *Root {
	r := &Root{Config: c, loop: loop.New(), sessions: make(map[uint64]*member), machines: make([]*member, len(c.Shares)), silent: make(map[uint64]*absence), waves: make(map[syscall.Signal]*wave)}
	for _, share := range c.Shares {
		r.ranks += share
	}
	if c.Inherited != nil {
		r.history, r.election = c.Inherited.History, newElection(c.Inherited)
	}
	return r
}

// Run leads the job, and returns when all launchers have been told how it has ended, or where its root is.
func (r *Root) Run() {
	r.loop.Until(func() bool { return len(r.members) > 0 })
	r.outcome = r.lead()
	r.finished = true
	for _, m := range r.members[1:] {
		r.dismiss(m, r.outcome)
	}
	if !r.hurried && r.Inherited == nil && (r.started() || r.Console == nil) {
		// Launchers that come a moment later should not wait for a root that has gone.
		r.loop.Within(partingTime, func() bool { return r.came >= max(len(r.machines), r.Launchers) })
	}
	// A launcher that missed the end would take the root for lost, and try to go on.
	allGone := func() bool { return !slices.ContainsFunc(r.members[1:], func(m *member) bool { return !m.lost }) }
	r.loop.Until(func() bool { return allGone() || r.hurried || !r.started() || r.cutOff })
	r.loop.Within(partingTime, allGone)
	r.dismiss(r.members[0], r.outcome)
}

// dismiss sends a launcher the root's last word.
func (r *Root) dismiss(m *member, f *protocol.Failure) {
	if r.summons != nil {
		m.send(protocol.Elsewhere{Addresses: r.summons})
		return
	}
	if f != nil && m.Quiet && m != r.members[0] {
		f = &protocol.Failure{Rank: f.Rank, Code: f.Code, Reason: f.Reason, Told: true}
	}
	m.send(protocol.Finish{Failure: f, Hurried: r.hurried})
}

// lead runs the job, and under RecoverRestart or RecoverReplay again each time that a rank makes
// it fail. Nothing is left of one run when the next begins.
func (r *Root) lead() *protocol.Failure {
	// A launcher that is enough by itself may have been started again, and its job be running on a spare.
	if r.election == nil && r.Summonable && len(r.machines) == 1 {
		r.loop.Within(summonsTime, func() bool { return r.over != nil })
	}
	if r.election != nil {
		r.elect()
	} else if r.await(r.StartTimeout) {
		r.history.Began = time.Now()
	}
	if r.over == nil && r.Started != nil {
		r.Started()
	}
	if r.Timeout > 0 && r.over == nil {
		defer r.loop.After(time.Until(r.history.Began.Add(r.Timeout)), r.timedOut)()
	}
	for r.await(r.Vacancy) {
		r.run = newRun(r)
		f, again := r.run.toEnd(), false
		if f != nil {
			f, again = r.judge(f)
		}
		r.run = nil
		if !again {
			return f
		}
		r.history.Restarts++
		r.say("%v; starting the job again (%d of %d)", f, r.history.Restarts, r.Restarts)
		r.outlive(f)
	}
	if r.over.Code == protocol.CodeSignalBase+int(syscall.SIGTERM) && r.history.Checkpoints {
		return stoppedAtCheckpoint()
	}
	return r.over
}

// judge says whether another run follows one that has failed, and otherwise why not.
func (r *Root) judge(f *protocol.Failure) (_ *protocol.Failure, again bool) {
	j := r.run
	switch {
	case r.cutOff:
		return r.over, false
	case f.Code == protocol.CodeSignalBase+int(syscall.SIGTERM) && j.followsCheckpoints && !j.allOpened():
		return stoppedAtCheckpoint(), false // it had nothing to save yet
	case f.Rank < 0 || !r.Recover.StartsAgain() || j.replays.spent || r.hurried || j.stopping || r.over != nil:
		return f, false
	case slices.ContainsFunc(j.ranks, func(r *rank) bool { return r.futile }):
		return f.And("starting the job again would not help"), false
	case j.inputSpent():
		return f.And("the job is not started again, since it has read over %d MiB of an input that cannot be rewound", console.MaxTape>>20), false
	case r.history.Restarts >= r.Restarts:
		return f.And("giving up after %d restarts", r.history.Restarts), false
	}
	return f, true
}

func stoppedAtCheckpoint() *protocol.Failure {
	return &protocol.Failure{Rank: -1, Code: control.CodeStopped, Reason: "the job has stopped at a checkpoint; run it again to go on"}
}

func (r *Root) started() bool { return !r.history.Began.IsZero() }

func (r *Root) timedOut() {
	f := &protocol.Failure{Rank: -1, Code: protocol.CodeTimeout, Reason: fmt.Sprintf("the job timed out after %v", r.Timeout)}
	r.reportAndInterrupt(f, syscall.SIGTERM)
}

// stop ends the job with a failure that is beyond doubt.
func (r *Root) stop(f *protocol.Failure, s syscall.Signal) {
	if r.over == nil {
		r.over = f
		r.tellAll(protocol.Final{})
	}
	if r.run != nil {
		r.run.verdict.impose(f)
		r.run.end(protocol.End{Signal: s})
	}
}

// interrupt ends the job for a reason from outside.
func (r *Root) interrupt(f *protocol.Failure, s syscall.Signal) {
	r.hurry()
	r.stop(f, s)
}

// hurry makes the end wait for no reader of the output, and for no launcher that is out of touch.
func (r *Root) hurry() {
	if !r.hurried {
		r.hurried = true
		r.tellAll(protocol.Final{})
		r.loop.After(r.Grace+outputPatience, r.dropTheSilent)
	}
}

// outlive tells the caller of a failure that the job outlives.
func (r *Root) outlive(f *protocol.Failure) {
	if r.Lost != nil {
		r.Lost(f)
	}
}

// tellAll sends a message to every launcher, spares included.
func (r *Root) tellAll(message protocol.Message) {
	parcel := protocol.Wrap(message)
	for _, m := range r.members {
		m.line.Send(parcel)
	}
}

// say prints a line wherever a user may be looking.
func (r *Root) say(format string, args ...any) {
	r.print("railyard: " + fmt.Sprintf(format, args...) + "\n")
}

func (r *Root) print(text string) {
	parcel := protocol.Wrap(protocol.Say{Text: text})
	for i, m := range r.members {
		if i == 0 || !m.Quiet {
			m.line.Send(parcel)
		}
	}
}

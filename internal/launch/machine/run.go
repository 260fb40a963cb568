// Package machine runs the ranks of one launcher. It carries out the root's orders and reports
// what becomes of each process, and decides nothing about the job.
//
// Each rank leads a process group of its own. Goroutines turn what it says and how it ends into
// events of the launcher's loop (attend.go), which owns all the state here.
package machine

import (
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/console"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/guard"
	"github.com/railyard-mpi/railyard/internal/launch/loop"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// MaxRanks is the most ranks of one launcher. Each costs it a thread and four descriptors.
const MaxRanks = 4096

// A Config is what a launcher's runs have in common.
type Config struct {
	// Path is the executable, and Args begins with its name.
	Path string
	Args []string
	// Env, LauncherEnv, Nodes, Recover, Grace, Tag and Bind are as in launch.Config.
	Env, LauncherEnv, Nodes []string
	Recover                 protocol.Recovery
	Grace                   time.Duration
	Tag, Bind               bool

	// Guard has a post for each of the machine's ranks.
	Guard          *guard.Guard
	Stdout, Stderr *console.Sink
	Input          Input
	Loop           *loop.Loop
	// Report sends the root a message. Only the loop calls it.
	Report func(protocol.Message)
	// Trace passes on a batch of events, and returns when that is done.
	Trace func(protocol.Birth, []byte)
}

// An Input is where rank 0 gets its standard input.
type Input interface {
	// Open returns the input from its beginning: a file, or a reader, or neither.
	Open(protocol.Birth) (*os.File, io.Reader, error)
	// Spent reports whether that is no longer possible.
	Spent() bool
	// Typed reports whether a user may be typing it.
	Typed() bool
}

// A Run is one machine's part in one run of a job. Only the loop calls its methods.
type Run struct {
	Config
	plan    protocol.Plan
	pmi     *pmi.Server
	hangUps hangUps

	// wanted has the spawner's orders. It has room for the first and for a replacement of each rank.
	wanted       chan []protocol.Birth
	stopSpawning context.CancelFunc
	released     chan struct{}

	latest   []*process // of each of the machine's ranks, or nil
	spawning int        // orders that have not been carried out
	alive    int        // processes that have not exited
	answer   []byte     // the fence's, once it is given
	inquiry  *inquiry   // the one under way, if any
	saving   protocol.Saving
	// ending is the signal that the ranks were last sent to end them, or 0.
	ending syscall.Signal
	// stopping is true once the job has been asked to save and stop.
	stopping bool
	spokePMI bool
}

// Begin begins a run. It starts no rank until it is told to.
func Begin(c Config, plan protocol.Plan) *Run {
	r := &Run{
		Config: c, plan: plan, hangUps: recordHangUps(), latest: make([]*process, plan.Count),
		wanted: make(chan []protocol.Birth, plan.Count+1), released: make(chan struct{}),
	}
	r.Report = func(m protocol.Message) {
		if !r.isReleased() {
			c.Report(m)
		}
	}
	r.pmi = pmi.NewShare(plan.Ranks, plan.Count, plan.Mapping, func(fresh map[string]string) {
		r.Loop.Do(func() { r.Report(protocol.PMIBarrier{Values: fresh}) })
	})
	ctx, stop := context.WithCancel(context.Background())
	r.stopSpawning = stop
	go r.spawn(ctx)
	r.Report(protocol.Ready{})
	return r
}

// Obey carries out an order of the root's.
func (r *Run) Obey(order protocol.Message) {
	switch m := order.(type) {
	case protocol.Start:
		r.start(m.Births)
	case protocol.Fence:
		r.answer = m.Answer
		r.tell(m.Answer)
	case protocol.Tell:
		r.tell(m.Notices)
	case protocol.Admit:
		p := r.process(m.Rank)
		p.outbox.Send(m.Answer)
		p.late = false
	case protocol.Heard:
		r.process(m.Rank).outbox.Send(control.Message{Kind: control.Abort}.Append(nil))
	case protocol.Kill:
		if p := r.process(m.Rank); p != nil {
			p.group.Signal(syscall.SIGKILL)
		}
	case protocol.End:
		r.end(m)
	case protocol.Signal:
		for p := range r.started() {
			p.group.Signal(m.Signal)
		}
	case protocol.AskToStop:
		r.stopping = true
		for p := range r.started() {
			p.askToStop()
		}
	case protocol.Question:
		r.inquire(m.Number)
	case protocol.Pulse:
		r.pulse()
	case protocol.PMIRelease:
		r.pmi.Release(m.Values)
	case protocol.PMIBreak:
		r.pmi.Break(errors.New(m.Reason))
	case protocol.Release:
		r.Release()
	}
}

// Release kills what is left of the run, and reports nothing more.
func (r *Run) Release() {
	if r.isReleased() {
		return
	}
	close(r.released)
	r.stopSpawning()
	r.ending = syscall.SIGKILL
	for p := range r.started() {
		p.release()
	}
}

// Empty reports whether none of the run's processes is left.
func (r *Run) Empty() bool { return r.alive == 0 && r.spawning == 0 }

func (r *Run) isReleased() bool {
	select {
	case <-r.released:
		return true
	default:
		return false
	}
}

func (r *Run) process(rank int) *process { return r.latest[rank-r.plan.First] }

// started yields the latest process of each rank that has one.
func (r *Run) started() iter.Seq[*process] {
	return func(yield func(*process) bool) {
		for _, p := range r.latest {
			if p != nil && !yield(p) {
				return
			}
		}
	}
}

// listening yields the processes that are in the job, and are told what happens in it.
func (r *Run) listening() iter.Seq[*process] {
	return func(yield func(*process) bool) {
		for p := range r.started() {
			if !p.left && !p.exited && !p.late && !yield(p) {
				return
			}
		}
	}
}

func (r *Run) tell(message []byte) {
	for p := range r.listening() {
		p.outbox.Send(message)
	}
}

func (r *Run) start(births []protocol.Birth) {
	if births == nil {
		for i := range r.plan.Count {
			births = append(births, protocol.Birth{Rank: r.plan.First + i})
		}
	}
	for _, b := range births {
		if old := r.process(b.Rank); old != nil {
			old.control.Close() // Its hang-up is not to be held against its replacement.
			r.latest[b.Rank-r.plan.First] = nil
		}
	}
	r.spawning++
	r.wanted <- births
}

func (r *Run) end(m protocol.End) {
	r.ending = m.Signal
	r.stopSpawning()
	spare := m.Spare
	if m.SpareDeparting {
		departing := r.departing()
		r.Report(protocol.Departing{Ranks: departing})
		spare = slices.Concat(spare, departing)
	}
	for p := range r.started() {
		if !slices.Contains(spare, p.Rank) {
			p.end(m.Signal)
		}
	}
}

// departing returns the ranks that are on their way out or have gone, in the order in which they
// set off as far as that is known.
func (r *Run) departing() []int {
	order := r.hangUps.order(r.plan.Count)
	for p := range r.started() {
		if !slices.Contains(order, p.Rank) && (p.exited || p.left || exiting(p.group.Leader)) {
			order = append(order, p.Rank)
		}
	}
	return order
}

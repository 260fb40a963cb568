// Package sim runs real mpi programs on the real stack, as coroutines on a
// virtual clock, over a hostile virtual network. A seed decides the rails, the
// faults and who runs when, so one seed repeats one run exactly.
//
// A test in an external test package uses it like this:
//
//	sim.Seeds(t, 500, func(seed uint64) error {
//		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 5}, func(ctx context.Context, r *sim.Rank) error {
//			if r.World.Rank() == 3 {
//				r.Kill(r.Rand.IntN(40), sim.WithProof)
//			}
//			_, err := r.World.Agree(ctx, 1)
//			...
//		})
//		return err
//	})
//
// The ranks of a run take turns, so they may share variables without locks.
// A program must block only in mpi and in the methods of [Rank]: no go
// statement, channel, sleep, real timer or context.AfterFunc, and no loop that
// polls without Rank.Sleep. Neither map order nor an unseeded random number may
// steer it.
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/testing/sim/coro"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/mpi"
)

// PeerTimeout is the peer timeout of every simulated rank. All the outages of a
// run together are much shorter, so no living rank may be declared dead.
const PeerTimeout = 6 * time.Second

// Patience is how long a run with Replay waits for a replacement that is stuck.
const Patience = 10 * PeerTimeout

const (
	outageBudget = PeerTimeout / 4
	deadline     = 20 * PeerTimeout
	turnsPerRank = 500_000
	// realLimit is the real time after which a run must be stuck outside the
	// seam: on a lock or a channel, or in a loop.
	realLimit, realLimitPerRank = time.Minute, 100 * time.Millisecond
)

// Config describes a run. The seed picks whatever is left zero.
type Config struct {
	Seed uint64
	// Ranks is the size of the job. The seed picks from 2 to 5.
	Ranks int
	// Calm turns off the network's faults. The rails are random all the same.
	Calm bool
	// Nodes is the number of nodes, to which the ranks are dealt in turn.
	Nodes int
	// Placement, unless nil, has the node of each rank, and stands for both Ranks and Nodes.
	Placement []int
	// Parallel gives each rank a core of its own, so that virtual times tell what the network takes.
	Parallel bool
	// Launcher starts the job.
	Launcher Launcher
	// AtFault lists the ranks that may be declared dead though they have not been killed.
	AtFault []int
	// Shape, if it has any rails, is the network.
	Shape fabric.Shape
	// Options are given to every rank's Init, after the simulator's own.
	// WithFaults cannot be among them: the network has faults of its own.
	Options []mpi.Option
	// Replay has a rank that is killed replaced, as under --recover replay.
	Replay bool
	// Moves starts each replacement on a node that the job has not used.
	Moves bool
	// Born, unless nil, is called for each incarnation of a rank, before its Init.
	Born func(*Rank)
}

// A Program is what every rank runs. Its context never ends. An error fails
// the run at once.
type Program func(ctx context.Context, r *Rank) error

// A Result describes a run that has ended.
type Result struct {
	// Digest sums up every turn and every frame.
	Digest uint64
	// Took is the virtual time that passed.
	Took  time.Duration
	Turns int
	// Counts says what the network did.
	Counts fabric.Counts
	// Killed lists the ranks that were killed.
	Killed []int
	// GivenUp lists those that were told to end.
	GivenUp []int
	// Links counts the pairs that a rail has joined, or tried to.
	Links int
	// FellBack says why a run with Replay was ended, to be started again; or is "".
	FellBack string
}

// A world is one run.
type world struct {
	cfg   Config
	loop  *coro.Loop
	net   *fabric.Network
	ranks []*Rank
	// firstSequence is where the stack's counters start.
	firstSequence   uint32
	killTime        time.Duration // the longest that a supervising launcher takes to kill a rank
	killed, givenUp []int
	roster          *roster // nil without Replay
	fellBack        string
}

// Run runs program on every rank, and then closes the rank if the program did
// not. It fails if a program fails or panics; if Close fails although nobody was
// killed or at fault; if a healthy rank is declared dead; if the stack breaks the transport contract or leaves a goroutine; or
// if the ranks never finish, and then it tells what each was waiting for.
//
// With SIM_TRACE set, it writes every frame, fault and log line to stderr.
func Run(cfg Config, program Program) (Result, error) {
	w, err := newWorld(cfg)
	if err != nil {
		return Result{}, err
	}
	if w.roster != nil {
		w.roster.program = program
	}
	for _, r := range w.ranks {
		r.start(program)
	}

	var failure atomic.Error
	ended := make(chan Result, 1)
	go func() {
		err := w.loop.Run(deadline, turnsPerRank*len(w.ranks))
		result := Result{w.loop.Digest(), w.loop.Now(), w.loop.Turns(), w.net.Counts(), w.killed, w.givenUp, w.net.Links(), w.fellBack}
		if err != nil {
			failure.Store(err) // first, since a dump can block on a broken stack
			failure.Store(fmt.Errorf("%w\n%s", err, w.describe(!errors.Is(err, coro.ErrPanic))))
		}
		w.loop.Release()
		ended <- result
	}()
	limit := realLimit + time.Duration(len(w.ranks))*realLimitPerRank
	watchdog := time.NewTimer(limit)
	defer watchdog.Stop()
	select {
	case result := <-ended:
		return result, failure.Load()
	case <-watchdog.C:
		stacks := make([]byte, 1<<20)
		stuck := fmt.Errorf("stuck outside the scheduler for %v:\n%s", limit, stacks[:runtime.Stack(stacks, true)])
		return Result{}, cmp.Or(failure.Load(), stuck)
	}
}

func newWorld(cfg Config) (*world, error) {
	loop := coro.NewLoop(cfg.Seed)
	loop.Parallel = cfg.Parallel
	if os.Getenv("SIM_TRACE") != "" {
		loop.Trace = os.Stderr
	}
	random := loop.Rand
	cfg.Ranks = cmp.Or(len(cfg.Placement), cfg.Ranks, 2+random.IntN(2+random.IntN(3)))
	if len(cfg.Shape.Rails) == 0 {
		outage := outageBudget
		if cfg.Calm {
			outage = 0
		}
		cfg.Shape = fabric.RandomShape(random, outage)
		cfg.Shape.VaryMemory(rand.New(rand.NewPCG(cfg.Seed, 3<<32)))
	}
	launcher := loop.NewProcess("launcher")
	boots, err := bootstrap.InProcessOn(launcher, cfg.Ranks)
	if err != nil {
		return nil, err
	}

	w := &world{cfg: cfg, loop: loop, firstSequence: -uint32(random.IntN(40))}
	w.cfg.Launcher = cmp.Or(cfg.Launcher, Launcher(1+random.IntN(2)))
	w.killTime = []time.Duration{20 * time.Millisecond, 4 * PeerTimeout}[random.IntN(2)]
	if cfg.Replay {
		w.roster = newRoster(w, launcher, cfg.Ranks)
		for i, s := range w.roster.seats {
			boots[i] = s
		}
		w.cfg.Options = append([]mpi.Option{mpi.WithRecovery(mpi.RecoverReplay), mpi.WithStartTimeout(Patience)}, cfg.Options...)
	}
	nodes := cmp.Or(cfg.Nodes, 1+random.IntN(cfg.Ranks))
	processes := make([]*coro.Process, cfg.Ranks)
	for i, boot := range boots {
		node := i % nodes
		if cfg.Placement != nil {
			node = cfg.Placement[i]
		}
		r := newRank(w, i, fmt.Sprintf("node%d", node), boot)
		w.ranks, processes[i] = append(w.ranks, r), r.process
	}
	w.net = fabric.New(loop, cfg.Shape, processes)
	return w, nil
}

// troubled reports whether a rank has been killed, or is at fault.
func (w *world) troubled() bool { return len(w.killed)+len(w.cfg.AtFault) > 0 }

// describe tells what the network was, and what has become of each rank.
func (w *world) describe(dumps bool) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%v\nnumbers start at %#x; %v; at fault: %v\n", w.cfg.Shape, w.firstSequence, w.cfg.Launcher, w.cfg.AtFault)
	for _, r := range w.ranks {
		fmt.Fprintf(&b, "rank %d on %s: %s\n", r.number, r.node, r.state)
		if dumps && r.Runtime != nil && !r.process.Killed() {
			fmt.Fprintln(&b, r.Runtime.Dump())
		}
	}
	return b.String()
}

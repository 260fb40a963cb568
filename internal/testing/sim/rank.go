package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/testing/sim/coro"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Rank is one simulated process, as its program sees it.
type Rank struct {
	World   *mpi.Comm
	Runtime *mpi.Runtime
	// Rand is this rank's own series of random numbers.
	Rand *rand.Rand
	// Logged counts the lines of its log.
	Logged int

	world   *world
	number  int
	node    string
	process *coro.Process
	boot    *launcher
	state   state
}

type state string

const (
	starting state = "in Init"
	running  state = "running"
	closing  state = "in Close"
	closed   state = "closed"
	aborted  state = "aborted"
	killed   state = "killed"
)

func newRank(w *world, number int, node string, boot bootstrap.Bootstrap) *Rank {
	r := &Rank{
		Rand:    rand.New(rand.NewPCG(w.cfg.Seed, uint64(number)+1)),
		world:   w,
		number:  number,
		node:    node,
		process: w.loop.NewProcess(fmt.Sprintf("rank %d", number)),
		state:   starting,
	}
	r.boot = &launcher{Bootstrap: boot, rank: r}
	return r
}

func (r *Rank) start(program Program) {
	if born := r.world.cfg.Born; born != nil {
		born(r)
	}
	r.process.Go(func() { r.main(program) })
}

// Number returns the rank in the world, which it has even before Init.
func (r *Rank) Number() int { return r.number }

// Node returns the name of the rank's node.
func (r *Rank) Node() string { return r.node }

// Incarnation counts the times that the rank has been replaced.
func (r *Rank) Incarnation() uint32 { return r.boot.Job().Incarnation }

func (r *Rank) main(program Program) {
	ctx := context.Background()
	if err := r.init(ctx); err != nil {
		r.fail(fmt.Errorf("in Init: %w", err))
		return
	}
	if err := program(ctx, r); err != nil {
		r.fail(err)
		return
	}
	if r.state == running {
		// Under replay only a death in the last moments of Close can show.
		err := r.Close(ctx)
		if err != nil && (!r.world.troubled() || r.world.cfg.Replay && !errors.Is(err, mpi.ErrPeerFailed)) {
			r.fail(fmt.Errorf("in Close: %w", err))
			return
		}
	}
	if err := r.checkVerdicts(); err != nil {
		r.fail(err)
		return
	}
	// A goroutine that has said it is done may still need a turn to return.
	for turns := 0; r.process.Goroutines() > 1; turns++ {
		if turns == 1000 {
			r.fail(fmt.Errorf("%d goroutines were left after Close", r.process.Goroutines()-1))
			return
		}
		r.Sleep(0)
	}
}

func (r *Rank) init(ctx context.Context) (err error) {
	w := r.world
	r.Runtime, err = mpi.Init(ctx, slices.Concat([]mpi.Option{
		mpi.WithEnv(nil),
		mpi.WithInternal(inside.Options{Scheduler: r.process, FirstSequence: w.firstSequence}),
		mpi.WithBootstrap(r.boot),
		mpi.WithPlugin(w.net.Transport()),
		mpi.WithTransports(fabric.Name),
		mpi.WithNode(r.node),
		mpi.WithPeerTimeout(PeerTimeout),
		mpi.WithLogger(slog.New(newLogHandler(r))),
	}, w.cfg.Options)...)
	if err == nil {
		r.World, r.state = r.Runtime.World(), running
	}
	return err
}

func (r *Rank) fail(err error) {
	if r.world.fellBack == "" { // or else it is being ended
		r.world.loop.Fail(fmt.Errorf("rank %d: %w", r.number, err))
	}
}

// checkVerdicts fails if a healthy rank has failed another that is, or has been given up itself.
func (r *Rank) checkVerdicts() error {
	w := r.world
	if slices.Contains(w.cfg.AtFault, r.number) || w.cfg.Replay {
		return nil
	}
	for _, rank := range r.World.Failed() {
		if !slices.Contains(w.killed, rank) && !slices.Contains(w.cfg.AtFault, rank) {
			return fmt.Errorf("rank %d was declared dead, but is %s", rank, w.ranks[rank].state)
		}
	}
	if slices.Contains(w.givenUp, r.number) {
		return errors.New("it was given up, but is healthy")
	}
	return nil
}

// Abort aborts the job, after which the rank's process counts as gone. Its program must return.
func (r *Rank) Abort(code int) {
	r.World.Abort(code)
	r.state = aborted
	r.world.net.Exited(r.number, true)
}

// Close closes the rank, after which its process counts as gone. A program calls
// it in place of Runtime.Close if it wants to see the error.
func (r *Rank) Close(ctx context.Context) error {
	r.state = closing
	r.Tracef("closes")
	err := r.Runtime.Close(ctx)
	r.Tracef("has closed: %v", err)
	r.state = closed
	if errors.Is(err, mpi.ErrGivenUp) {
		r.world.givenUp = append(r.world.givenUp, r.number)
	}
	if r.world.fellBack == "" {
		r.world.net.CheckClosed(r.number)
	}
	r.world.net.Exited(r.number, true)
	return err
}

// Now returns the virtual time.
func (r *Rank) Now() time.Duration { return r.process.Now() }

// Counts returns what the whole network has done so far.
func (r *Rank) Counts() fabric.Counts { return r.world.net.Counts() }

// Sleep passes virtual time without calling the stack, as computing would.
func (r *Rank) Sleep(d time.Duration) { r.process.Sleep(d) }

// Stop stops every goroutine of the rank for d, the stack's too, as SIGSTOP would.
func (r *Rank) Stop(d time.Duration) {
	r.process.Stop(d)
	r.Sleep(0)
}

// StopAfter is Stop once the rank's goroutines have had the given number of further turns.
func (r *Rank) StopAfter(turns int, d time.Duration) {
	r.process.AfterTurns(turns+1, func() {
		r.Tracef("stops for %v", d)
		r.process.Stop(d)
	})
}

// CutOff takes every rail of the rank down for d.
func (r *Rank) CutOff(d time.Duration) { r.world.net.CutOff(r.number, d) }

// RunShort leaves the rank with no descriptor for a new path, or gives it some again.
func (r *Rank) RunShort(short bool) { r.world.net.RunShort(r.number, short) }

// WithTimeout is context.WithTimeout on the virtual clock.
func (r *Rank) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return r.world.loop.WithTimeout(ctx, d)
}

// Go runs f in another goroutine of the rank, and returns a function that waits
// for it. An error from f fails the run at once.
func (r *Rank) Go(f func() error) (wait func()) {
	done := r.process.NewBell()
	r.process.Go(func() {
		if err := f(); err != nil {
			r.fail(err)
		}
		done.Ring()
	})
	return func() { done.Wait(context.Background(), sched.Forever) }
}

// Tracef adds a line to the trace, if there is one.
func (r *Rank) Tracef(format string, args ...any) {
	if loop := r.world.loop; loop.Trace != nil {
		loop.Tracef("rank %d %s", r.number, fmt.Sprintf(format, args...))
	}
}

// A Death is a way of being killed.
type Death bool

const (
	// WithProof is a crash, of which the launcher tells the others.
	WithProof Death = true
	// WithoutProof is a lost node. Only a rail that shares memory can tell;
	// otherwise the others must wait for the peer timeout.
	WithoutProof Death = false
)

// Kill kills this rank once its goroutines, the stack's included, have had the
// given number of further turns; a turn lasts until a goroutine blocks. With 0
// it does not return. A rank that has closed by then is spared. Some of the
// frames that it had sent are lost with it.
//
// The deferred calls of a killed rank run only when the whole run has ended.
func (r *Rank) Kill(turns int, how Death) {
	r.process.AfterTurns(turns+1, func() { r.die(how) })
	if turns == 0 {
		r.Sleep(0)
	}
}

// KillAfter kills this rank when some virtual time has passed, unless it has closed.
// It calls dying first.
func (r *Rank) KillAfter(d time.Duration, how Death, dying func()) {
	r.world.loop.After(d, func() {
		if r.state != closed && r.state != killed && r.world.fellBack == "" {
			dying()
			r.die(how)
		}
	})
}

// Killed reports whether a rank, by its number in World, has been killed yet.
// It is the truth, which the stack may not know.
func (r *Rank) Killed(rank int) bool { return r.world.ranks[rank].state == killed }

func (r *Rank) die(how Death) {
	if r.state == closed || r.state == aborted || r.state == killed {
		return
	}
	r.Tracef("is killed; with proof: %v", how)
	r.state = killed
	r.process.Kill()
	w := r.world
	w.killed = append(w.killed, r.number)
	w.net.Exited(r.number, how == WithProof)
	if w.roster != nil {
		w.roster.died(r)
	} else if how == WithProof && !r.boot.left {
		if err := r.boot.Bootstrap.Abort(137, "killed"); err != nil {
			r.fail(errors.Join(errors.New("the bootstrap could not report the death"), err))
		}
	}
}

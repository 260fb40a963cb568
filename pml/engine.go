package pml

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/trace"
	"github.com/railyard-mpi/railyard/pml/internal/latch"
	"github.com/railyard-mpi/railyard/pml/internal/logqueue"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// An Engine is one rank's end of a job.
type Engine struct {
	// mu guards everything below, and every call into the rails. A goroutine
	// that spins keeps it, until another wants it. A call that waits lets go of
	// it meanwhile, and so must not defer its unlocking.
	mu latch.Latch

	rails *bml.Manager
	peers peerTable
	ops   opTable
	comms commTable

	// The messages and receives that wait to be matched, and the payloads of
	// those messages and of the frames that are kept for resending.
	entries match.Entries
	store   slab.Store

	credit creditPool
	sent   sentTotals
	out    outgoing

	waiters    waiters
	background background
	timers     timers
	verdicts   verdicts
	watch      watch
	closer     closer

	pushes  freeList[push]
	pulls   freeList[pull]
	regions freeList[region]
	stale   []*region // registered, though their sends are done

	windows  map[CommID]*Window
	accesses freeList[access]
	operand  []byte // of the atomic access that is being served

	checkpointer *Checkpointer // nil until it is asked for
	cut          *Cut          // the one being taken, if any

	tasks       tasks
	subscribers []chan bml.Event
	allocator   allocator
	stats       Stats

	// These never change.
	replay   *replayer       // nil unless it is on
	recorder *trace.Recorder // nil unless the job is traced
	log      *logqueue.Queue // between cfg's logger and the program's handler
	cfg      Config
	sched    sched.Scheduler
	first    uint32 // where every counter on the wire starts
}

// outgoing is where the next frame is put together.
type outgoing struct {
	frame  btl.Frame
	header [btl.MaxHeader]byte
	early  earlySums
	window chunkWindow // for reading an acknowledgement of chunks
}

func (o *outgoing) body() *body { return (*body)(o.header[prefixSize:]) }

// New opens a rank's transports. ctx bounds the call only. The engine can reach
// its own rank at once, and the others after AddPeers.
func New(ctx context.Context, cfg Config) (*Engine, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	e := &Engine{cfg: cfg, sched: sched.OrHost(cfg.Internal.Scheduler), recorder: cfg.Internal.Recorder, first: cfg.Rails.FirstSequence}
	e.background.bell = e.sched.NewBell()
	e.ops.generation = uint64(e.first)
	e.log, e.cfg.Rails.Logger = logqueue.New(e.sched, cmp.Or(cfg.Rails.Logger, slog.New(slog.DiscardHandler)))
	defer e.log.Flush()
	manager, err := bml.Open(ctx, e.cfg.Rails, (*railOwner)(e))
	if err != nil {
		return nil, err
	}
	e.rails = manager
	e.peers.init(cfg.Rails.Size)
	e.credit.init(cfg.UnexpectedLimit, cfg.Rails.Size)
	e.waiters.init(e.sched)
	e.tasks.init()
	e.comms.init(e)
	if cfg.Internal.Replay != nil {
		e.replay = newReplayer(e, *cfg.Internal.Replay)
		e.Checkpointer()
	}
	if err := e.addPeers([][]byte{e.Card()}); err != nil {
		_ = manager.Close() // the first error is the one that matters
		return nil, fmt.Errorf("adding this rank to itself: %w", err)
	}
	return e, nil
}

func (e *Engine) lock() {
	if !e.mu.TryLock() {
		e.mu.Lock()
	}
}

func (e *Engine) unlock() { e.mu.Unlock() }

// enter locks the engine for a call that may leave work behind, and makes sure
// that the background goroutine will look for it.
func (e *Engine) enter() {
	if !e.mu.TryLock() {
		e.mu.Lock()
	}
	e.background.note(e)
}

// errorOf returns the error of a call that concerns no peer and no tag.
func (e *Engine) errorOf(op string, err error) error {
	return &Error{Op: op, Rank: e.cfg.Rails.Rank, Peer: Undefined, Tag: Undefined, Err: err}
}

// A freeList keeps values for reuse, so that a steady state allocates nothing.
type freeList[T any] struct{ free []*T }

// get returns a value as it was put, or a zero one.
func (l *freeList[T]) get() *T {
	n := len(l.free) - 1
	if n < 0 {
		return new(T)
	}
	v := l.free[n]
	l.free = l.free[:n]
	return v
}

func (l *freeList[T]) put(v *T) { l.free = append(l.free, v) }

// trim lets go of all but some of the values.
func (l *freeList[T]) trim(keep int) { l.free = slices.Clone(l.free[:min(keep, len(l.free))]) }

package pml

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/staging"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/latch"
	"github.com/railyard-mpi/railyard/pml/internal/logqueue"
	"github.com/railyard-mpi/railyard/pml/internal/membership"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/remote"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/transfer"
	"github.com/railyard-mpi/railyard/pml/internal/waits"
)

// An Engine is one rank's end of a job.
type Engine struct {
	// mu guards everything below, and every call into the parts and the rails. A goroutine
	// that spins keeps it, until another wants it. A call that waits lets go of it
	// meanwhile, and so must not defer its unlocking.
	mu latch.Latch

	rails *bml.Manager
	peers peerTable
	comms commTable
	ops   pool.Table[op]

	// The parts. Each peer has its own share of most of them.
	credit    credit.Pool
	reliable  reliable.Endpoint
	copier    remote.Endpoint
	transfers transfer.Endpoint
	windows   rma.Endpoint
	job       membership.Job
	attachments

	// store has the unexpected messages. cells has their payloads, and those of the frames
	// that are kept for retransmission.
	store stored.Messages
	cells slab.Store

	copies     staging.Cache // over staging
	inline     inlineFrame
	counters   counters
	waiters    waiters
	background background
	timers     timers
	closer     closer

	drivers     drivers
	tasks       tasks
	subscribers subscribers
	allocator   allocator

	// These never change.
	cfg     Config
	sched   sched.Scheduler
	log     *logqueue.Queue // between cfg's logger and the program's handler
	staging *staging.Pool
}

// New opens a rank's transports. ctx bounds the call only. The engine can reach
// its own rank at once, and the others after AddPeers. For that it adds the transport "self"
// after those of cfg, unless it is among them.
func New(ctx context.Context, cfg Config) (*Engine, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	e := &Engine{cfg: cfg, sched: sched.OrHost(cfg.Internal.Scheduler), staging: new(staging.Pool)}
	e.background = background{e: e, bell: e.sched.NewBell()}
	e.log, e.cfg.Rails.Logger = logqueue.New(e.sched, cmp.Or(cfg.Rails.Logger, slog.New(slog.DiscardHandler)))
	defer e.log.Flush()
	e.cfg.Rails.Policy = e.boundPolicy(cfg.Rails.Policy)
	e.copier.Done = (*railOwner)(e).Done
	manager, err := bml.Open(ctx, e.cfg.Rails, (*railOwner)(e))
	if err != nil {
		return nil, err
	}
	e.rails = manager
	e.wireParts()
	if err := e.addSelf(); err != nil {
		_ = manager.Close() // the first error is the one that matters
		return nil, fmt.Errorf("adding this rank to itself: %w", err)
	}
	if cfg.OnOpen != nil {
		cfg.OnOpen(e)
	}
	return e, nil
}

// wireParts makes the parts, and gives each what it needs of the others.
func (e *Engine) wireParts() {
	cfg := &e.cfg.Rails
	e.ops = pool.NewTable(uint64(cfg.FirstSequence), func(o *op) *pool.Slot { return &o.Slot }, func(o *op) { o.init(e) })
	e.peers = newPeerTable(e)
	e.credit = credit.NewPool(e.cfg.UnexpectedLimit, cfg.Size)
	e.store = stored.New(&e.cells, func(rank int) *credit.Account { return &e.peers.byRank[rank].account })
	e.reliable = reliable.NewEndpoint(reliable.Config{
		Now: e.sched.Now, Cells: &e.cells, PeerTimeout: cfg.PeerTimeout, FirstSequence: cfg.FirstSequence,
		CheckIntact: e.cfg.Checksum == ChecksumAlways, CheckOthers: e.cfg.Checksum != ChecksumNever,
	})
	e.job = membership.New(membership.Config{
		Rank: cfg.Rank, Size: cfg.Size, Incarnation: cfg.Incarnation, Node: cfg.Node, PeerTimeout: cfg.PeerTimeout,
		Now: e.sched.Now, Leaving: e.reliable.QueueOnlyNews,
	}, (*jobHost)(e))
	e.waiters = newWaiters(e.sched, waits.New(func(token btl.Token) bool { return e.pendingOp(token) != nil }))
	e.copies.Pool = e.staging
	e.timers.e = e
	e.closer.e = e
	e.tasks.init()
	e.comms.init(e)
	e.attach()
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
	e.background.note()
}

// rank returns this rank's number in the job.
func (e *Engine) rank() int { return e.cfg.Rails.Rank }

// errorOf returns the error of a call that concerns no peer and no tag.
func (e *Engine) errorOf(call string, err error) error {
	return &Error{Op: call, Rank: e.rank(), Peer: Undefined, Tag: Undefined, Err: err}
}

// trim lets go of what is kept for operations to come, beyond some of each kind.
func (e *Engine) trim(keep int) {
	e.ops.Shrink(keep)
	e.copier.Trim(keep)
	e.transfers.Trim(keep)
	e.windows.Trim(keep)
	e.waiters.watchers.Trim(keep)
	e.waiters.log.Trim()
	e.onTrim(keep)
	for _, p := range e.peers.used {
		p.conn.Trim()
		p.transfers.Trim()
	}
}

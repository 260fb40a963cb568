package pml

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/cut"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/transfer"
)

// This file is the API of checkpoints. Package cut takes the cuts.

// A Checkpointer takes consistent cuts of an engine's messages, and puts saved
// messages back. It stores nothing itself.
//
// A rank's cut is the moment in Quiesce after its Before hooks. Every message
// that was started before its sender's cut has either been reported to the
// receiving program before that one's cut, or is in the receiver's [Cut]: never
// both, and never neither.
type Checkpointer struct {
	e     *Engine
	hooks []*Hooks
}

// Checkpointer returns the engine's checkpointer. From the first call on, the
// engine notes the order in which messages arrive, which takes them off its
// shortest path. Call it before starting the receives that a cut will meet.
func (e *Engine) Checkpointer() *Checkpointer {
	e.lock()
	defer e.unlock()
	if e.checkpointer != nil {
		return e.checkpointer
	}
	var claimed, queued []stored.Ref
	for o := range claims(e) {
		claimed = append(claimed, o.claimed)
	}
	for _, c := range e.comms.sorted() {
		queued = slices.AppendSeq(queued, c.queued())
		for _, l := range c.lanes {
			l.peer.arrived += l.messagesReceived()
		}
	}
	e.checkpointer = &Checkpointer{e: e}
	e.tracker = cut.NewTracker(&e.store, claimed, queued)
	e.comms.system.outside = true
	e.comms.review()
	return e.checkpointer
}

// Exclude leaves a communicator out of every cut, as System and every Recovery
// are: it works while the others are frozen, and its messages are not saved.
// Each member calls it before its next Quiesce. It does nothing if c is nil or
// is another engine's.
func (k *Checkpointer) Exclude(c *Comm) {
	if c == nil || c.e != k.e {
		return
	}
	k.e.lock()
	defer k.e.unlock()
	c.outside = true
	k.e.comms.review()
}

// Fetched returns the buffers of the one-sided reads that have been started, and not yet
// reported. A cut lets those finish, and does not hold their results. So a checkpointer
// must save that memory, or else refuse.
func (k *Checkpointer) Fetched() (buffers [][]byte) {
	k.e.lock()
	defer k.e.unlock()
	for _, o := range k.e.ops.All() {
		if len(o.fetched) > 0 && o.err == nil && o.rank != ProcNull && !o.detached {
			buffers = append(buffers, o.fetched)
		}
	}
	return buffers
}

// Hooks let a library that has state of its own take part in checkpoints. Any may
// be nil. They run in the checkpointer's goroutine, and may communicate.
type Hooks struct {
	// Before is called just before the cut, the latest added first. An error
	// fails the attempt on every rank, and this rank then skips its other Before
	// hooks. So where a hook waits for other ranks, have none of them fail, and
	// return the error from [CutOptions.Check] instead.
	Before func(context.Context) error
	// Continue is called when this rank goes on after an attempt, whether or
	// not that succeeded, unless Before failed or was not reached.
	Continue func()
	// Restart is called by Restarted, when the saved messages are back.
	Restart func()
}

// AddHooks has h called for each checkpoint and restart, until remove is called.
func (k *Checkpointer) AddHooks(h Hooks) (remove func()) {
	k.e.lock()
	defer k.e.unlock()
	k.hooks = append(slices.Clip(k.hooks), &h)
	return func() {
		k.e.lock()
		defer k.e.unlock()
		k.hooks = slices.DeleteFunc(slices.Clone(k.hooks), func(other *Hooks) bool { return other == &h })
	}
}

func (k *Checkpointer) currentHooks() []*Hooks {
	k.e.lock()
	defer k.e.unlock()
	return k.hooks
}

// A Room provides memory for the payload of a message that waits for its receive.
// It is called with the engine unlocked, and must give at least size bytes. free,
// which may be nil, may be called with it locked. The nil Room is the Go heap.
type Room func(size int) (buf []byte, free func(), err error)

// CutOptions adjust one attempt at a cut. The zero value will do.
type CutOptions struct {
	// Timeout, unless it is 0, bounds the attempt as a context's deadline would. It
	// counts from the end of the Before hooks, which only Quiesce's context bounds.
	Timeout time.Duration
	// Check, if not nil, is called after the Before hooks. An error fails the
	// attempt on every rank.
	Check func() error
	// Saves, if not nil, reports whether the caller can save the messages of an
	// Envelope's Comm. One that it cannot fails the attempt, by name. The engine
	// is locked meanwhile.
	Saves func(*Comm) bool
	// Room holds the long messages that are pulled without being matched.
	Room Room
}

// A Cut is an engine that stands still. Until Resume no receive buffer is
// written and no receive is reported, and new operations wait.
type Cut struct {
	k       *Checkpointer
	attempt uint64
	hooks   []*Hooks // those that are owed a Continue
	freeze  *freeze
	cut     *cut.Cut
}

// Quiesce is collective over the members of among, which should be all the ranks
// that send to each other. It returns once all have reached their cuts, and have
// every message from before them. A rank that waits here for the others goes on
// taking in what they send.
//
// It fails on every member, naming the rank and the reason, if one has a
// collective open, or has not reported a synchronous send or a receive that did
// not fit, or holds or waits for a lock of a window that is to be saved. So it
// does if one dies, or if ctx ends; the call may outlast ctx, to
// learn who was late or that it is too late to give up. Only a death can make it
// fail on some members alone. After a failure everything goes on as before.
func (k *Checkpointer) Quiesce(ctx context.Context, among *Comm, opts CutOptions) (*Cut, error) {
	e := k.e
	e.lock()
	err := k.admit(among)
	e.unlock()
	if err != nil {
		return nil, e.errorOf("Quiesce", err)
	}
	c := &Cut{k: k}
	objection := c.prepare(ctx, opts.Check)
	e.enter()
	err = k.admit(among) // again, since the hooks ran with the engine unlocked
	if err == nil {
		err = c.take(ctx, among, &opts, objection)
	}
	e.unlock()
	if err != nil {
		c.Resume()
		return nil, e.errorOf("Quiesce", err)
	}
	return c, nil
}

// admit returns why no cut can be attempted now, if so.
func (k *Checkpointer) admit(among *Comm) error {
	switch e := k.e; {
	case among == nil || among.e != e:
		return errs.Invalid("the communicator is nil, or is not this rank's")
	case e.closer.begun:
		return e.closer.closed()
	case e.freeze != nil:
		return errs.Invalid("a cut is being taken already")
	}
	return nil
}

func (c *Cut) prepare(ctx context.Context, check func() error) error {
	for _, h := range slices.Backward(c.k.currentHooks()) {
		if h.Before != nil {
			if err := h.Before(ctx); err != nil {
				return err
			}
		}
		c.hooks = append(c.hooks, h)
	}
	if check != nil {
		return check()
	}
	return nil
}

func (c *Cut) take(ctx context.Context, among *Comm, opts *CutOptions, objection error) (err error) {
	e := c.k.e
	among.cuts++
	c.attempt = among.cuts
	// The world's tags start where the other counters do, and any other's at a place of its own.
	firstTag := uint64(among.id.Child(0))>>2 - uint64(worldID.Child(0))>>2 + uint64(e.cfg.Rails.FirstSequence)
	saves := func(of cut.Comm) bool { return commOf(of).added && (opts.Saves == nil || opts.Saves(commOf(of))) }
	var obstacle error
	locked := e.lockedWindow(opts.Saves)
	c.freeze, obstacle = newFreeze(e)
	c.cut, err = e.tracker.Take(ctx, c.freeze, cut.Attempt{
		Among: (*cutComm)(among), Rank: among.rank, Size: among.size, Number: c.attempt, Tag: int((firstTag + c.attempt) & MaxTag),
		Timeout: opts.Timeout, Objection: cmp.Or(objection, obstacle, locked), Saves: saves, Allocator: cut.Allocator(opts.Room),
	})
	e.sendDue()
	e.flush()
	return err
}

// Attempt returns the number of the attempt, from 1, among those of its members.
// Failed ones count.
func (c *Cut) Attempt() uint64 { return c.attempt }

// Resume lets this rank go on, and calls the Continue hooks. It waits for nobody:
// what it sends from now on is in no other rank's cut. Its one-sided accesses are
// not held back, though, so where windows are saved the ranks must first agree
// that all have written them. A second call does nothing.
func (c *Cut) Resume() {
	e := c.k.e
	e.enter()
	if c.freeze != nil && !c.freeze.thawed {
		c.freeze.thaw()
	}
	hooks := c.hooks
	c.hooks = nil
	e.unlock()
	for _, h := range slices.Backward(hooks) {
		if h.Continue != nil {
			h.Continue()
		}
	}
}

// An Envelope describes a message of a cut.
type Envelope struct {
	// Comm is a communicator, or its Collective.
	Comm *Comm
	// Source is the sender's rank in Comm.
	Source, Tag int
	// Size is in bytes, and Signature that of the sender's layout.
	Size      int
	Signature uint32
}

// Capture calls save for each message of the cut, in the order in which they
// arrived, and stops at its first error. save must not change or keep payload.
// The messages stay where they are, and are received as usual after Resume.
func (c *Cut) Capture(save func(m Envelope, payload []byte) error) error {
	e := c.k.e
	if save == nil {
		return e.errorOf("Capture", errs.Invalid("the function is nil"))
	}
	e.lock()
	lost, err := c.cut.Capture(func(m cut.Envelope, payload []byte) error {
		return save(Envelope{commOf(m.Comm), m.Source, m.Tag, m.Size, m.Signature}, payload)
	})
	e.unlock()
	if lost != nil {
		return e.errorOf("Capture", lost)
	}
	return err
}

// Restore queues saved messages, all or none, as if they had just arrived in that
// order. It has read fill in the payload of each in turn. No rank may send anything
// new until all have restored.
func (k *Checkpointer) Restore(messages []Envelope, room Room, read func(i int, payload []byte) error) error {
	e := k.e
	payloads, err := k.load(messages, room, read)
	e.enter()
	if err == nil {
		err = k.requeue(messages, payloads)
	}
	for _, p := range payloads {
		p.Drop()
	}
	e.unlock()
	if err != nil {
		return e.errorOf("Restore", err)
	}
	return nil
}

// Restarted calls the Restart hooks. A checkpointer calls it when every rank has
// restored.
func (k *Checkpointer) Restarted() {
	for _, h := range k.currentHooks() {
		if h.Restart != nil {
			h.Restart()
		}
	}
}

func (k *Checkpointer) load(messages []Envelope, room Room, read func(int, []byte) error) (payloads []*cut.Payload, err error) {
	if read == nil && len(messages) > 0 {
		return nil, errs.Invalid("the function is nil")
	}
	for i, m := range messages {
		if m.Comm == nil || m.Comm.e != k.e || uint(m.Source) >= uint(m.Comm.size) || uint(m.Tag) > MaxTag || uint(m.Size) > transfer.MaxSize {
			return payloads, errs.Invalid("message %d has a communicator, a source, a tag or a size that cannot be", i)
		}
		p, err := cut.NewPayload(cut.Allocator(room), m.Size)
		if err != nil {
			return payloads, fmt.Errorf("there is no room for a message of %d bytes: %w", m.Size, err)
		}
		payloads = append(payloads, p)
		if err := read(i, p.Bytes()); err != nil {
			return payloads, err
		}
	}
	return payloads, nil
}

func (k *Checkpointer) requeue(messages []Envelope, payloads []*cut.Payload) error {
	e := k.e
	if e.freeze != nil {
		return errs.Invalid("a cut is being taken")
	}
	for _, m := range messages {
		if p := e.peers.get(m.Comm.member(m.Source)); m.Comm.broken != nil || e.peers.byRank[p.rank] == nil {
			return cmp.Or(m.Comm.broken, p.gone())
		}
	}
	for i, m := range messages {
		r := e.tracker.Restore(match.KeyOf(uint32(m.Comm.member(m.Source)), uint32(m.Tag)), m.Size, m.Signature, payloads[i])
		m.Comm.unexpected.Add(&e.store.Entries, r)
		m.Comm.offer(r)
	}
	e.sendDue()
	return nil
}

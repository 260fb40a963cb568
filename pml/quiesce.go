package pml

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/internal/sched"
)

// A cut is taken in these steps, and its files follow them:
//
//	quiesce_freeze.go   hold new operations, and stop matching and reporting
//	quiesce_vote.go     exchange the counts of messages sent, or the reason to give up
//	quiesce_tally.go    wait for as many as were counted
//	quiesce_absorb.go   pull the announced ones, without matching them
//	quiesce_capture.go  hand the queue over in order, or take one back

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

	clock    uint64    // counts the messages that have arrived
	arrivals []arrival // by entry
	absorbed absorbedTable
	// guessed is the last order that is not known to be true: that of a message
	// which a receive or a matched probe took before there was a checkpointer.
	guessed uint64
	saved   uint64 // the order of the last message that has been captured
}

// Checkpointer returns the engine's checkpointer. From the first call on, the
// engine notes the order in which messages arrive, which takes them off its
// shortest path. Call it before starting the receives that a cut will meet.
func (e *Engine) Checkpointer() *Checkpointer {
	e.lock()
	defer e.unlock()
	if e.checkpointer == nil {
		e.checkpointer = &Checkpointer{e: e, absorbed: make(absorbedTable)}
		e.comms.system.outside = true
		e.checkpointer.catchUp()
	}
	return e.checkpointer
}

// Exclude leaves a communicator out of every cut, as System and every Recovery
// are: it works while the others are frozen, and its messages are not saved.
// Each member calls it before its next Quiesce.
func (k *Checkpointer) Exclude(c *Comm) {
	k.e.lock()
	defer k.e.unlock()
	c.outside = true
}

// Fetched returns the buffers of the one-sided reads that have been started, and not yet
// reported. A cut lets those finish, and does not hold their results. So a checkpointer
// must save that memory, or else refuse.
func (k *Checkpointer) Fetched() (buffers [][]byte) {
	k.e.lock()
	defer k.e.unlock()
	for _, o := range k.e.ops.all {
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
	// fails the attempt on every rank.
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
// It is called with the engine unlocked. free, which may be nil, may be called
// with it locked. The nil Room is the Go heap.
type Room func(size int) (buf []byte, free func(), err error)

func (r Room) take(size int) (buf []byte, free func(), err error) {
	if r == nil || size == 0 {
		buf, err = allocHeap(size)
		return buf[:min(size, len(buf))], nil, err
	}
	return r(size)
}

// CutOptions adjust one attempt at a cut. The zero value will do.
type CutOptions struct {
	// Timeout, unless it is 0, bounds the attempt as a context's deadline would.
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
	over    bool

	gated    []gatedOp
	doomed   []doomedOp
	frozen   []*op // the receives that had matched, and had not been reported
	leaving  []Request
	messages []captured

	// awaited is what Quiesce is waiting for, and sleeper the op that it
	// sleeps on.
	awaited func() bool
	sleeper *op
}

// Quiesce is collective over the members of among, which should be all the ranks
// that send to each other. It returns once all have reached their cuts, and have
// every message from before them. A rank that waits here for the others goes on
// taking in what they send.
//
// It fails on every member, naming the rank and the reason, if one has a
// collective open, or has not reported a synchronous send or a receive that did
// not fit. So it does if one dies, or if ctx ends; the call may outlast ctx, to
// learn who was late or that it is too late to give up. Only a death can make it
// fail on some members alone. After a failure everything goes on as before.
func (k *Checkpointer) Quiesce(ctx context.Context, among *Comm, opts CutOptions) (*Cut, error) {
	e := k.e
	c := &Cut{k: k}
	objection := c.prepare(ctx, opts.Check)
	e.enter()
	var err error
	switch {
	case among == nil || among.e != e:
		err = invalid("the communicator is nil, or is not this rank's")
	case e.closer.begun:
		err = e.closer.closed()
	case e.cut != nil:
		err = invalid("a cut is being taken already")
	default:
		among.cuts++
		c.attempt = among.cuts
		err = c.take(ctx, among, &opts, objection)
	}
	e.unlock()
	if err != nil {
		c.Resume()
		return nil, e.errorOf("quiesce", err)
	}
	return c, nil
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

func (c *Cut) take(ctx context.Context, among *Comm, opts *CutOptions, objection error) error {
	obstacle := c.freeze()
	v := c.newVote(among, opts.Timeout)
	err := v.own(cmp.Or(objection, obstacle, ctx.Err()))
	if err == nil {
		err = c.drain(ctx, v, opts)
	}
	return v.conclude(ctx, err)
}

// drain returns when this rank has every message of the cut, whole.
func (c *Cut) drain(ctx context.Context, v *vote, opts *CutOptions) error {
	if err := v.wait(ctx, c.allLeft, c.whatIsLeaving); err != nil {
		return err
	}
	counts, err := v.exchange(ctx)
	if err != nil {
		return err
	}
	expected := c.k.expect(v.among, counts)
	if err := v.wait(ctx, expected.allArrived, expected.whatIsMissing); err != nil {
		return err
	}
	decided := func() bool { return c.k.e.comms.reservations == 0 }
	if err := v.wait(ctx, decided, func() string { return "has yet to hear whether a send is withdrawn" }); err != nil {
		return err
	}
	if err := c.collect(expected, opts.Saves); err != nil {
		return v.own(err)
	}
	if err := c.absorb(opts.Room); err != nil {
		return v.own(err)
	}
	rest := c.messages
	whole := func() bool {
		for len(rest) > 0 && c.k.settled(&rest[0]) {
			rest = rest[1:]
		}
		return len(rest) == 0
	}
	if err := v.wait(ctx, whole, func() string { return "has yet to get all of " + rest[0].String() }); err != nil {
		return err
	}
	return v.own(c.intact())
}

// await makes progress until ready reports true, or returns false when ctx has
// ended or the deadline has passed.
func (c *Cut) await(ctx context.Context, deadline time.Duration, ready func() bool) bool {
	e := c.k.e
	awaited := func() bool { return c.over || ready() || deadline != sched.Forever && e.sched.Now() >= deadline }
	c.awaited = awaited
	e.sendDue()
	e.flush()
	if !awaited() {
		e.await(ctx, c.sleeper, awaited)
	}
	c.awaited = nil
	return c.over || ready()
}

// nudge wakes Quiesce if it may go on. Much of what it waits for completes no
// op, so the background goroutine calls this whenever it looks in.
func (c *Cut) nudge() {
	if c.awaited == nil {
		return
	}
	e := c.k.e
	e.timers.restless = true
	if c.sleeper.sleeper != nil && c.awaited() {
		e.waiters.ring(c.sleeper.sleeper)
	}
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
	if e.cut == c {
		c.thaw()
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

package pml

import (
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

type opKind uint8

const (
	opSend opKind = iota
	opRecv
	opProbe
	opClaim
	opTask
	opClose
	opGet
	opPut
	opAtomic
	opDetach
)

func (k opKind) String() string {
	return [...]string{"send", "receive", "probe", "matched probe", "task", "close", "get", "put", "atomic access", "detach"}[k]
}

type opState uint8

const (
	stateFree opState = iota

	stateQueued    // a send in the backlog, not yet numbered
	stateStreaming // a pipelined send at the head of the backlog, partly sent
	stateAnnounced // a send that waits for the receiver's answer
	statePushing   // a send whose chunks are moving

	statePosted     // a receive or a probe that waits for a message
	stateAssembling // a receive whose pipelined message is partly here
	stateMatched    // a receive that waits for its turn to pull
	statePulling    // a receive whose bytes are moving
	stateClaimed    // a message that a matched probe has reported

	stateGated     // it was started during a cut, and has not begun
	stateAbsorbing // a receive whose message an earlier cut is still pulling
	stateFrozen    // a receive that is done, but is not reported during a cut

	stateLogged    // a send that waits for the carrier of its copy in the log
	stateSuspended // a receive whose message a dead peer's replacement will finish

	stateRunning // a task, a detach, or Close
	stateRemote  // a one-sided access

	stateEnding // its outcome is known, but a module still has its buffer
	stateDone
)

// An op is one operation, from its start until it has been reported.
//
// Invariant: it is not done while loans is above zero or region is set, so once
// it is done nothing can reach buf.
type op struct {
	e     *Engine
	index uint32
	// generation changes when the op is reported, which makes every Request
	// and token that named it stale. It never wraps. A token has only its low
	// half, which is enough for something that lasts no longer than a frame does.
	generation uint64

	kind     opKind
	state    opState
	mode     Mode
	blocking bool // no Request names it
	detached bool
	// plain is set while opExtras is zero and the op is not detached, as for
	// most operations.
	plain bool
	loans int32

	place     match.Receive[*op]
	comm      *Comm
	peer      *peer // nil for a wildcard that has not matched
	rank, tag int   // as given
	buf       []byte
	layout    Layout
	status    Status
	err       error

	entry  slab.Ref // the message that it has claimed
	remote uint32   // the sender's name for a rendezvous
	offset int      // the bytes of a pipelined message that have been sent or stored
	// arrival orders a receive's message among all, if there is a checkpointer.
	arrival uint64

	opExtras
}

// opExtras holds what only an operation that has to wait needs.
type opExtras struct {
	next, prev *op // in an opQueue
	withdrawal error
	region     *region
	push       *push
	pull       *pull
	access     *access
	sleeper    *sleeper
	done       chan struct{}
	then       func(Status, error)
	cancel     func()
	since      time.Duration // when a goroutine first slept for it
	began      time.Duration // on the recorder's clock, if there is one
	note       *opNote       // under replay
	postponed  bool          // see withdrawal.go
	deserted   time.Duration // see deserted.go
	discards   bool          // a receive that wants none of its message

	// These are for sends that outlast their contexts.
	hurried                bool
	successor, predecessor *op

	// These are for cuts.
	refill      func([]byte)
	fetched     []byte // where an access that has a request puts what it reads
	synchronous bool   // a send in that mode
	misfitted   bool   // a receive whose message was too long, or of another type
	frozen      bool   // a receive that must not become done
	notified    bool   // it was done before it was frozen
	promised    bool   // a claim whose receive is gated
}

// extras returns the op's extras, for changing.
func (o *op) extras() *opExtras {
	o.plain = false
	return &o.opExtras
}

func (o *op) token() btl.Token { return btl.Token(o.generation)<<32 | btl.Token(o.index) }

func (o *op) request() Request { return Request{o, o.generation} }

func (e *Engine) release(o *op) {
	o.generation++
	o.state = stateFree
	o.blocking = false
	o.detached = false
	o.peer = nil
	o.buf = nil
	o.err = nil
	if !o.plain {
		if o.note != nil {
			e.replay.notes.put(o.note)
		}
		if o.predecessor != nil {
			e.releaseName(o)
		}
		if o.successor != nil {
			o.opExtras = opExtras{successor: o.successor}
			return
		}
		o.opExtras = opExtras{}
		o.plain = true
	}
	e.ops.free = append(e.ops.free, o)
}

// end settles an op with the error that it has, once its buffer is back.
func (e *Engine) end(o *op) {
	if o.loans > 0 {
		o.state = stateEnding
		o.peer.ending++
		return
	}
	e.complete(o)
}

// fail ends an op that is on no queue.
func (e *Engine) fail(o *op, err error) {
	o.status = Status{Source: o.rank, Tag: o.tag}
	o.err = err
	if o.peer != nil && o.peer.gone != nil {
		o.peer.fate.told = true
	}
	e.end(o)
}

func (e *Engine) complete(o *op) {
	o.state = stateDone
	e.ops.completions++
	if !o.plain || e.waiters.forAny > 0 {
		e.notify(o)
	}
}

// notify does what is left to do when an op is done.
func (e *Engine) notify(o *op) {
	if o.frozen {
		o.state = stateFrozen
		return
	}
	e.dropRegion(o)
	if o.isCarrier() {
		e.replay.carried(o)
	}
	if o.began != 0 {
		e.traceEnd(o)
	}
	if o.then != nil {
		o.then(o.status, o.failure())
	}
	if o.done != nil {
		close(o.done)
	}
	e.waiters.wake(o)
	if o.detached {
		e.forget(o)
	}
}

// forget releases a detached op, and keeps the failure of a send for Close.
func (e *Engine) forget(o *op) {
	if o.kind == opSend && o.err != nil && !o.comm.exempt {
		e.closer.undelivered.note(o.failure)
	}
	e.release(o)
}

// failure returns the op's error as the caller sees it.
func (o *op) failure() error {
	if o.err == nil || o.comm == nil {
		return o.err
	}
	return &Error{Op: o.kind.String(), Rank: o.comm.rank, Peer: o.status.Source, Tag: o.status.Tag, Err: o.err}
}

// report returns the outcome of an op that is done, and releases it.
func (e *Engine) report(o *op) (status Status, err error) {
	status = o.status
	if o.err != nil {
		err = o.failure()
	}
	e.release(o)
	return status, err
}

// withdraw takes an op back, with the given error, unless it has committed.
func (e *Engine) withdraw(o *op, why error) {
	if o.note != nil && e.replay.withdraw(o, why) {
		return
	}
	e.hurry(o)
	switch o.state {
	case stateQueued:
		o.peer.backlog.remove(o)
		e.schedule(o.peer)
		e.fail(o, why)
	case stateAnnounced:
		e.askWithdrawal(o, why)
	case statePosted:
		e.unpost(o)
		e.fail(o, why)
	case stateGated:
		e.fail(o, why)
	case stateRemote:
		e.withdrawAccess(o, why)
	case stateRunning:
		if o.cancel != nil && o.withdrawal == nil {
			o.extras().withdrawal = why
			o.cancel()
		}
	}
}

// An opQueue is a first-in, first-out list of ops.
type opQueue struct{ head, tail *op }

func (q *opQueue) push(o *op) {
	o.extras().prev = q.tail
	if q.tail == nil {
		q.head = o
	} else {
		q.tail.next = o
	}
	q.tail = o
}

func (q *opQueue) replaceHead(o *op) {
	q.remove(q.head)
	o.extras().next = q.head
	if q.head == nil {
		q.tail = o
	} else {
		q.head.prev = o
	}
	q.head = o
}

func (q *opQueue) remove(o *op) {
	if o.prev == nil {
		q.head = o.next
	} else {
		o.prev.next = o.next
	}
	if o.next == nil {
		q.tail = o.prev
	} else {
		o.next.prev = o.prev
	}
	o.next, o.prev = nil, nil
}

package pml

import (
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/staging"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/transfer"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

type opKind uint8

const (
	opSend opKind = iota
	opRecv
	opProbe
	opClaim
	opTask
	opPromise
	opCollective
	opClose
	opDetach
	opLock
	// The accesses are in the order of their Actions.
	opGet
	opPut
	opLoad
	opUpdate
	opSwap
	opFind // it has no Action, and travels as an access does
)

// opNames has each kind as a dump describes it, and the calls by which errors name it.
var opNames = [...]struct{ noun, blocking, nonblocking string }{
	opSend:       {"send", "Send", "Isend"},
	opRecv:       {"receive", "Recv", "Irecv"},
	opProbe:      {"probe", "Probe", "Iprobe"},
	opClaim:      {"matched probe", "Claim", "Iclaim"},
	opTask:       {"task", "Go", "Go"},
	opPromise:    {"promise", "Promise", "Promise"},
	opCollective: {"collective", "", ""}, // it names itself
	opClose:      {"close", "Close", "Close"},
	opDetach:     {"detach", "Detach", "Detach"},
	opLock:       {"lock", "Lock", "Lock"},
	opGet:        {"get", "Get", "Get"},
	opPut:        {"put", "Put", "Put"},
	opLoad:       {"atomic access", "Load", "Load"},
	opUpdate:     {"atomic access", "Update", "Update"},
	opSwap:       {"atomic access", "CompareAndSwap", "CompareAndSwap"},
	opFind:       {"search for an address", "Find", "Find"},
}

func (k opKind) String() string { return opNames[k].noun }

func (k opKind) isAccess() bool { return k >= opGet }

// An op is one operation, from its start until it has been reported. Package opstate has the
// ways in which it moves.
//
// Invariant: it is not done while a module has its buffer. So once it is done, and the due peers
// have been pumped, nothing can reach buf.
type op struct {
	// The slot's generation changes when the op is reported, which makes every Request and token
	// that named it stale. It never wraps. A token has only its low half, which is enough for
	// something that lasts no longer than a frame does.
	pool.Slot
	e *Engine

	kind     opKind
	state    opstate.Machine
	mode     Mode
	blocking bool // no Request names it
	detached bool
	// plain is set while opExtras is zero and the op is not detached, as for most operations.
	plain bool
	loan  reliable.Loan

	place     match.Receive[*op]
	comm      *Comm
	peer      *peer // nil for a wildcard that has not matched
	rank, tag int   // as given
	buf       []byte
	layout    Layout
	status    Status
	err       error

	claimed stored.Ref // the message of a matched probe
	offset  int        // the bytes of a pipelined message that have been sent or stored
	order   uint64     // of a receive's message among all, if there is a checkpointer

	opExtras
}

// opExtras holds what only an operation that has to wait needs.
type opExtras struct {
	link fifo.Link[op] // in its peer's backlog

	// The op's share of the part that is seeing it through, if any.
	send    *transfer.Send
	receive *transfer.Receive
	access  *rma.Access
	task    *task
	staged  *staging.Copy // holds buf, if the message is scattered in the program's memory
	opDriven
	opPromised
	opAttachments
	opWatchers

	deserted  time.Duration // for how long no member has been left to send to it
	postponed bool          // it waits for a reservation to end
	discards  bool          // a receive that wants none of its message
	peeked    bool          // the program may know that it is done, though it has not been reported
	freed     bool          // it is the program that has detached it
	hurried   bool          // a send that is in timers.overdue
	tail      bool          // a send that has taken over the last chunks of one that had not run out of time
}

func (o *op) init(e *Engine) {
	o.e = e
	o.plain = true
	o.place.Owner = o
}

// newOp returns an op that has yet to begin.
func (e *Engine) newOp(k opKind, c *Comm, rank, tag int) *op {
	if !e.ops.HasSpare() {
		e.ops.Grow()
	}
	o := e.ops.Take()
	o.kind, o.comm = k, c
	o.rank, o.tag = rank, tag
	return o
}

// opNamed returns the op that a token names, or nil if that has been reported.
func (e *Engine) opNamed(token btl.Token) *op {
	if o := e.ops.At(uint32(token)); o != nil && o.token() == token {
		return o
	}
	return nil
}

// pendingOp is opNamed, but nil for an op that is done too.
func (e *Engine) pendingOp(token btl.Token) *op {
	if o := e.opNamed(token); o != nil && !o.is(opstate.Idle) && !o.is(opstate.Done) {
		return o
	}
	return nil
}

// extras returns the op's extras, for changing.
func (o *op) extras() *opExtras {
	o.plain = false
	return &o.opExtras
}

func (o *op) is(s opstate.State) bool { return o.state.Is(s) }

func (o *op) token() btl.Token { return btl.Token(o.Generation)<<32 | btl.Token(o.Index) }

func (o *op) request() Request { return Request{o, o.Generation} }

// Loan returns what modules borrow the op's buffer under.
func (o *op) Loan() *reliable.Loan {
	o.loan.Token = o.token()
	return &o.loan
}

// handedBack hears that one loan is over.
func (o *op) handedBack(err error) {
	o.loan.Out--
	switch {
	case o.is(opstate.Pulling):
		o.receive.HandedBack(err)
	case o.is(opstate.Accessing):
		o.access.HandedBack(err)
	case o.is(opstate.Announced):
		o.peer.Schedule() // its tail may be handed over now
	case o.is(opstate.Ending) && o.loan.Out == 0:
		o.peer.ending--
		o.complete()
	}
}

// An op ends in stages. Finish or fail gives it its outcome. end waits until its buffer is back.
// complete makes it done, and notify tells whoever waits. report and release come when the
// program has been told.

// Finish ends an op that is on no queue, with an error or none.
func (o *op) Finish(err error) {
	if err != nil {
		o.fail(err)
	} else {
		o.end()
	}
}

// fail ends an op that is on no queue.
func (o *op) fail(err error) {
	o.status = Status{Source: o.rank, Tag: o.tag}
	o.err = err
	if o.peer != nil && o.peer.gone() != nil {
		o.peer.told = true
	}
	o.end()
}

// end completes an op with the error that it has, once its buffer is back.
func (o *op) end() {
	if o.loan.Out > 0 {
		o.state.End()
		o.peer.ending++
		return
	}
	o.complete()
}

// complete makes an op done.
func (o *op) complete() {
	if o.markDone(o.e) {
		o.notify()
	}
}

// markDone is the first half of complete for an op of e's. It reports whether notify must follow.
func (o *op) markDone(e *Engine) (watched bool) {
	o.state.Complete()
	e.counters.completions++
	return !o.plain || e.waiters.watchesAll()
}

// notify tells those who want to know that an op is done.
func (o *op) notify() {
	if o.onDone() {
		return
	}
	if o.staged != nil {
		o.unstage()
	}
	if o.send != nil {
		o.send.Release()
		o.send = nil
	}
	o.tellWatchers()
	if o.detached {
		o.forget()
	}
}

// detach lets an op go on with nobody to report it to.
func (o *op) detach() {
	o.detached, o.plain = true, false
	if o.is(opstate.Done) {
		o.forget()
	} else if o.task != nil {
		o.e.tasks.detached++
	}
}

// forget releases a detached op, and keeps the failure of a send for Close.
func (o *op) forget() {
	if o.kind == opSend && o.err != nil && !o.comm.exempt {
		o.e.closer.undelivered.note(o.failure)
	}
	o.release()
}

// failure returns the op's error as the caller sees it.
func (o *op) failure() error {
	if o.err == nil || o.comm == nil || o.kind == opCollective {
		return o.err
	}
	call := opNames[o.kind].nonblocking
	if o.blocking {
		call = opNames[o.kind].blocking
	}
	return &Error{Op: call, Rank: o.comm.rank, Peer: o.status.Source, Tag: o.status.Tag, Err: o.err}
}

// report returns the outcome of an op that is done, and releases it.
func (o *op) report() (status Status, err error) {
	status = o.status
	if o.err != nil {
		err = o.failure()
	}
	o.release()
	return status, err
}

// release makes an op spare.
func (o *op) release() {
	o.err, o.blocking = nil, false
	if !o.plain {
		if o.Index == 0 { // it is in no table: see failed
			o.Generation++
			return
		}
		o.onRelease()
		o.e.copies.Put(o.staged)
		o.opExtras = opExtras{}
		o.plain, o.detached = true, false
	}
	o.recycle(o.e)
}

// recycle is release for an op of e's that is plain, has a Request and has no error.
func (o *op) recycle(e *Engine) {
	o.Generation++
	o.state.Release()
	o.peer, o.buf = nil, nil
	e.ops.Put(o)
}

// Withdraw takes an op back, with the given error, unless it has committed.
func (o *op) Withdraw(why error) {
	if o.onWithdraw(why) {
		return
	}
	o.hurry()
	switch o.state.State() {
	case opstate.Queued:
		o.peer.backlog.Remove(&o.link)
		o.peer.Schedule()
		o.fail(why)
	case opstate.Announced:
		o.send.Withdraw(why, uint64(o.comm.id), uint32(o.tag), o.mode == Standard && !o.e.closer.begun)
	case opstate.Posted:
		o.unpost()
		o.fail(why)
	case opstate.Gated:
		o.fail(why)
	case opstate.Accessing:
		o.access.Withdraw(why)
	case opstate.Running:
		switch {
		case o.task != nil:
			o.task.withdraw(why)
		case o.operation != nil:
			o.operation.Withdraw(why)
		case o.kind == opPromise:
			o.advancePromise(o.e.errorOf("Promise", why))
		}
	}
}

// abandon fails an op, committed or not, whose peer will do no more for it.
func (o *op) abandon(why error) {
	if o.onAbandon(why) {
		return
	}
	switch o.state.State() {
	case opstate.Queued, opstate.Streaming:
		o.peer.backlog.Remove(&o.link)
	case opstate.Announced:
		o.send.Abandon()
		if o.tail { // it is lost as an eager message would be
			o.peer.unacked++
			o.end()
			return
		}
	case opstate.Posted:
		o.unpost()
	case opstate.Assembling, opstate.Pulling:
		o.stopReceiving()
	case opstate.Accessing:
		o.access.Abandon()
		o.access = nil
	case opstate.Suspended:
	default:
		if o.holdsMessage() && o.e.store.Source(o.claimed) == o.peer.rank {
			o.e.store.Orphan(o.claimed)
		}
		return
	}
	o.fail(why)
}

// stopReceiving has no more of its message go to a receive that is assembling or pulling.
func (o *op) stopReceiving() {
	if o.is(opstate.Assembling) {
		o.peer.assembly.op = nil
		return
	}
	o.receive.Abandon()
	o.receive = nil
}

var (
	errNeverReceived = errs.Invalid("the receiver has freed the communicator")
	// The receiver may have known of a death that this rank has not heard of yet.
	errLeftUnfinished = fmt.Errorf("%w: the receiver has freed it without finishing this collective", ErrRevoked)
)

// Transferred hears from package transfer that a rendezvous is over.
func (o *op) Transferred(err error) {
	o.receive = nil
	if o.kind == opSend && !o.peer.backlog.Empty() {
		o.peer.Schedule() // a send may have been waiting for room
	}
	if err == nil {
		o.end()
		return
	}
	if refusal, ok := errors.AsType[transfer.Refused](err); ok {
		switch wire.Refusal(refusal) {
		case wire.RefusedRevoked:
			o.comm.revoke()
			err = ErrRevoked
		case wire.RefusedClosed:
			err = errs.Left(o.peer.rank)
		default:
			err = errNeverReceived
			if o.comm.isCollective() {
				err = errLeftUnfinished
			}
		}
	}
	o.fail(err)
}

// holdsMessage reports whether the op is a matched probe that has a message.
func (o *op) holdsMessage() bool {
	return o.kind == opClaim && o.err == nil && o.claimed != 0 && (o.is(opstate.Claimed) || o.is(opstate.Done))
}

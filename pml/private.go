package pml

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/internal/plumbing"
	contract "github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/replay"
)

// Internal returns the calls that Railyard's own layers need of this package, and programs do
// not. Only those layers can make the key.
func Internal(plumbing.Key) private { return private{} } //nolint:revive // the type is kept out of the API on purpose

// private has those calls. It has no state. The waits among them are in wait.go, the calls for
// views and persistent requests in view.go and persistent.go, and most for windows in their files.
type private struct{}

// Failed returns a request of no rank's that is complete, and whose wait reports err. It is for
// a call that was refused, and is slow.
func (private) Failed(err error) Request { return failed(err) }

// Completed returns a request that is complete, and whose wait reports err, which may be nil.
// Like any other, it must be waited on.
func (private) Completed(e *Engine, err error) Request {
	e.lock()
	defer e.unlock()
	return e.completed(err)
}

// Refuse is Completed, in the place of an access that the caller will not start. The window's
// next flush reports it, whatever its rank.
func (private) Refuse(w *Window, err error) Request {
	e := w.comm.e
	e.lock()
	defer e.unlock()
	r := e.completed(err)
	w.started.add(r)
	return r
}

// Config returns the engine's configuration, with its defaults filled in.
func (private) Config(e *Engine) Config { return e.cfg }

// Adopt notes that package mpi has a communicator over c, or says why it cannot have. Two would
// each count the collectives on c, and mistake each other's messages.
func (private) Adopt(e *Engine, c *Comm) error {
	e.lock()
	defer e.unlock()
	switch {
	case c == nil || c.e != e:
		return errs.Invalid("the communicator is nil, or is not this engine's")
	case c != c.program() || c == e.comms.system:
		return errs.Invalid("the communicator %s is not for a program's messages: give one from AddComm", c.label())
	case c.adopted:
		return errs.Invalid("package mpi has the communicator %s already: share the one that it returned", c.label())
	case c.removed:
		return errRemoved
	case e.closer.begun:
		return e.closer.closed()
	}
	c.adopted = true
	return nil
}

// Flush sends the nonblocking sends that are being gathered.
func (private) Flush(e *Engine) {
	e.lock()
	defer e.unlock()
	e.flush()
}

// Suspected returns those of the failed members that were given up without proof of death.
func (private) Suspected(c *Comm) (ranks []int) {
	c.e.lock()
	defer c.e.unlock()
	for rank := range c.failed.EachSet() {
		if p := c.e.peers.byRank[c.member(int(rank))]; !p.member.Proved() && p.before == nil {
			ranks = append(ranks, int(rank))
		}
	}
	return ranks
}

// RepeatGivenUp calls Config.OnGivenUp, on this goroutine, for each rank that this one knows to
// have been given up. A rank that is about to fail does so first, so that it is not taken for the cause.
func (private) RepeatGivenUp(e *Engine) {
	e.lock()
	all := e.job.GivenUp()
	e.unlock()
	if tell := e.cfg.OnGivenUp; tell != nil {
		for _, v := range all {
			tell(v.Rank, v.Incarnation, v.Cause)
		}
	}
}

// The rest are for replay. All work with replay off, too.

// Choose returns value, which may be different in each run, as a clock's is. In a replacement it
// returns what the same call on this communicator did in the rank's first incarnation. Make 0 the
// usual value: it costs nothing to remember.
func (private) Choose(c *Comm, value uint64) uint64 {
	e := c.e
	if e.replay == nil {
		return value
	}
	e.enter()
	defer e.unlock()
	if !c.logged() {
		return value
	}
	return e.replay.Choose((*replayComm)(c), value)
}

// Replayer returns the engine's part in replay, or nil if replay is off.
func (private) Replayer(e *Engine) contract.Replayer[*Comm] {
	if e.replay == nil {
		return nil
	}
	return lockedReplayer{e}
}

// A lockedReplayer locks the engine for each call of its replay.Replayer.
type lockedReplayer struct{ e *Engine }

// do calls f, which may wait, and sends what it has queued.
func (r lockedReplayer) do(call string, f func(*replay.Replayer) error) error {
	r.e.enter()
	err := f(r.e.replay)
	r.e.sendDue()
	r.e.unlock()
	if err != nil {
		return r.e.errorOf(call, err)
	}
	return nil
}

// ask returns the result of a method that neither waits nor sends.
func ask[T any](e *Engine, method func(*replay.Replayer) T) T {
	e.lock()
	defer e.unlock()
	return method(e.replay)
}

func (r lockedReplayer) Crowded() bool       { return ask(r.e, (*replay.Replayer).Crowded) }
func (r lockedReplayer) Deaths() uint64      { return ask(r.e, (*replay.Replayer).Deaths) }
func (r lockedReplayer) Activity() uint64    { return ask(r.e, (*replay.Replayer).Activity) }
func (r lockedReplayer) Receiving() [][]byte { return ask(r.e, (*replay.Replayer).Receiving) }

func (r lockedReplayer) Join(ctx context.Context) error {
	return r.do("Join", func(part *replay.Replayer) error { return part.Join(ctx) })
}

func (r lockedReplayer) AwaitReplacements(c *Comm) (deaths uint64, err error) {
	err = r.do("AwaitReplacements", func(part *replay.Replayer) (err error) {
		deaths, err = part.AwaitReplacements((*replayComm)(c))
		return err
	})
	return deaths, err
}

func (r lockedReplayer) Enter(kind contract.StepKind) (step contract.Step, err error) {
	err = r.do("Enter", func(part *replay.Replayer) (err error) {
		step, err = part.Enter(kind)
		return err
	})
	return step, err
}

func (r lockedReplayer) Leave(note uint64, failure error) (epoch uint32) {
	r.e.enter()
	defer r.e.unlock()
	defer r.e.sendDue()
	return r.e.replay.Leave(note, failure)
}

func (r lockedReplayer) Exclude(id uint64) {
	r.e.lock()
	defer r.e.unlock()
	c := r.e.comms.findOrAdd(CommID(id))
	if c == nil {
		return // it stays logged, which at worst makes the job fall back
	}
	c.unlogged = true
	for i := range c.planes {
		c.planes[i].review()
	}
}

func (r lockedReplayer) RevokeAfter(c *Comm, deaths uint64) {
	r.e.enter()
	defer r.e.unlock()
	c.mortal = true
	if r.e.replay.Deaths() != deaths && !r.e.closer.ended {
		c.revoke()
		r.e.sendDue()
	}
}

func (r lockedReplayer) Forbid(why string) {
	r.e.enter()
	defer r.e.unlock()
	r.e.replay.Forbid(errors.New(why), true)
}

func (r lockedReplayer) Doubt(on bool) {
	r.e.enter()
	defer r.e.unlock()
	r.e.replay.Doubt(on)
}

func (r lockedReplayer) Unask() {
	r.e.lock()
	defer r.e.unlock()
	r.e.replay.Unask()
}

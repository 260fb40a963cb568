package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
)

// Fence is Flush for every member, and then tries to meet the others in shared memory. Either all
// the members report over, or none does, and all must enter a barrier and then call EndFence.
//
// The members count their fences. So one that overlaps another is refused, and is over, before it
// has been counted.
func (private) Fence(ctx context.Context, w *Window) (over bool, err error) {
	c, e := w.comm, w.comm.e
	e.enter()
	if w.fencing {
		err = c.errorOf("Fence", errs.Invalid("another goroutine is in a fence on this window"))
		e.unlock()
		return true, err
	}
	w.fencing = true
	err = w.flush(ctx, AnySource)
	if !w.fenced {
		w.fenced = true
		w.prepareMeetings()
	}
	// Whatever watches the messages of collectives, or would refuse them, gets the barrier.
	over = w.rma.Meet(c.rank, c.size, !c.Collective().watched() && ctx.Err() == nil)
	w.fencing = !over
	e.afterMapped(false)
	e.unlock()
	return over, err
}

// EndFence follows the barrier of a fence.
func (private) EndFence(w *Window) {
	w.comm.e.lock()
	defer w.comm.e.unlock()
	w.fencing = false
}

// prepareMeetings asks for the memory in which fences meet, if they may be able to.
func (w *Window) prepareMeetings() {
	c, e := w.comm, w.comm.e
	if c.size == 1 || c.size > rma.MaxMeeting || !e.sched.Spins() || !w.open() {
		return
	}
	for rank := range c.size {
		if e.rails.Node(c.member(rank)) != e.cfg.Rails.Node {
			return
		}
	}
	if host := e.peers.get(c.member(0)); host.gone() == nil && host.conn.Route().CanShareMemory() {
		w.rma.MeetAt(host.useRemote())
		e.sendDue()
	}
}

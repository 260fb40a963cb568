package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/pml/internal/rma"
)

// Fence is Flush for every member, and then tries to meet the others in shared memory. Either all
// the members report met, or none does and all must enter a barrier.
func (private) Fence(ctx context.Context, w *Window) (met bool, flushed error) {
	c, e := w.comm, w.comm.e
	e.enter()
	flushed = w.flush(ctx, AnySource)
	if !w.fenced {
		w.fenced = true
		w.prepareMeetings()
	}
	// Whatever watches the messages of collectives, or would refuse them, gets the barrier.
	met = w.rma.Meet(c.rank, c.size, !c.Collective().watched() && ctx.Err() == nil)
	e.afterMapped(false)
	e.unlock()
	return met, flushed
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

package collective

import (
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// This file is the way into a blocking call that is like an earlier one, and needs only the board. It
// follows the same schedule by the same steps. It exists because such a call takes about 100 ns, and
// opening a run in the usual way would take half as long again.

// repeatable reports whether a call of the same lengths may follow the run's plan by this way.
func (r *run) repeatable() bool {
	c, g := &r.call, r.g
	return g.board != nil && len(g.neighbours) == g.placement.Size && r.plan.Messages == 0 && r.began == 0 &&
		!c.Overlaps && len(c.Ins)+len(c.Outs) == 0
}

// recall returns such a plan for a call, or nil.
func (g *Group) recall(c *Call) *plan {
	home := homeOf(c.Kind, c.Root, len(c.In), len(c.Out))
	for i := range uint64(probes) {
		p := g.plans[(home+i)%uint64(len(g.plans))]
		if p == nil {
			break
		}
		s := &p.call.Shape
		if s.Kind != c.Kind || s.Root != c.Root || s.In.Length != len(c.In) || s.Out.Length != len(c.Out) || s.Unit != c.Size || !p.repeatable {
			continue
		}
		if inPlace := s.In.Space == schedule.Out; inPlace && &c.In[0] == &c.Out[0] || !inPlace && !layout.Overlap(c.In, c.Out) {
			return p
		}
	}
	return nil
}

// again begins a call by this way if it can, and reports whether the call is over and has succeeded.
// If it has begun and is not, it returns its run, which is then open as any other.
func (g *Group) again(c *Call) (r *run, done bool) {
	if len(g.active) > 0 || len(g.spare) == 0 || c.Combiner != nil || c.Staging != nil || c.uneven() {
		return nil, false
	}
	r = g.spare[len(g.spare)-1]
	p := g.recall(c)
	if frozen, broken := g.port.State(); p == nil || broken != nil || frozen || p.Scratch > len(r.scratch) || p.Spaces > cap(r.spaces) {
		return nil, false
	}
	if c.Kind.Meets() {
		g.meetings++
	}
	r.record = g.history.issue(p.header)
	g.history.remember(r.record)
	r.reduceWith(c.Op, g.placement.Rank)
	r.name, r.element.Signature, r.element.Kernel = c.Name, c.Signature, c.Kernel
	r.spaces = r.spaces[:p.Spaces]
	r.spaces[schedule.In], r.spaces[schedule.Out], r.spaces[schedule.Scratch] = c.In, c.Out, r.scratch
	r.plan, r.next, r.awaited, r.place, r.err, r.withdrawn = p, 0, -1, callHere, nil, nil

	done = r.step(nil)
	g.flush(r)
	if done && r.err == nil {
		r.spaces[schedule.In], r.spaces[schedule.Out] = nil, nil
		r.plan, r.place = nil, callThere
		g.finished++
		return nil, true
	}
	p.users++
	r.call.Shape, r.stage, r.over, r.began = p.call.Shape, atPlan, false, 0
	g.spare, g.active = g.spare[:len(g.spare)-1], append(g.active, r)
	return r, false
}

package collective

import (
	"fmt"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/pml"
)

// A plan is a schedule, and the call that it was written for.
type plan struct {
	schedule.Schedule
	call      algorithm.Call
	algorithm string
	users     int // the runs that follow it
	// repeatable says that again.go may follow it, under this header.
	repeatable bool
	header     header
}

// A planner is a group's means of finding schedules.
type planner struct {
	placement algorithm.Placement
	placed    bool // it has its nodes
	restored  bool // those are a checkpoint's
	tuning    *tuning
	meetings  uint64

	// plans has those of recent calls. All were written for the placement as it is.
	plans     [64]*plan
	evictions uint64
	builder   schedule.Builder
}

// place takes the nodes from the ranks' cards. Under replay those change when a rank is replaced,
// at a different moment on each rank, so a group starts flat and surveys its nodes.
func (g *Group) place() error {
	var labels []int
	if g.placement.Divide == 0 && !g.port.Replays() {
		var err error
		labels = algorithm.Label(g.placement.Size, func(rank int) string {
			node, known := g.port.Node(rank)
			if !known {
				err = &pml.Error{Peer: rank, Err: fmt.Errorf("%w: the card of rank %d has not been added", pml.ErrUnreachable, rank)}
			}
			return node
		})
		if err != nil {
			return err
		}
	}
	g.setNodes(labels)
	g.restored = false
	return nil
}

func (p *planner) setNodes(labels []int) {
	p.placement.SetNodes(labels)
	p.placement.Posts, p.placement.Board, p.placement.Crowded = false, false, false
	p.placed = true
	p.forgetPlans()
}

func (p *planner) forgetPlans() { clear(p.plans[:]) }

// A plan is kept in one of so many places from its home on.
const probes = 8

func homeOf(k algorithm.Kind, root, in, out int) uint64 {
	return uint64(in+3*out)*0x9e3779b97f4a7c15>>58 + uint64(root) + 7*uint64(k)
}

// slot returns where the plan of a call is kept, and whether it is there.
func (p *planner) slot(c *algorithm.Call) (slot **plan, found bool) {
	home := homeOf(c.Kind, c.Root, c.In.Length, c.Out.Length)
	for i := range uint64(probes) {
		slot = &p.plans[(home+i)%uint64(len(p.plans))]
		if *slot == nil || (*slot).call.Equal(c) {
			return slot, *slot != nil
		}
	}
	p.evictions++
	return &p.plans[(home+p.evictions%probes)%uint64(len(p.plans))], false
}

// write returns a new plan for a call, in the memory of an old one if that is free. It may be nil.
func write(b *schedule.Builder, old *plan, c *algorithm.Call, blocks int, steps func() (algorithm string)) *plan {
	p := old
	if p == nil || p.users > 0 {
		p = new(plan)
	}
	p.call.Shape, p.repeatable = c.Shape, false
	p.call.Ins, p.call.Outs = append(p.call.Ins[:0], c.Ins...), append(p.call.Outs[:0], c.Outs...)
	b.Reset(&p.Schedule, blocks)
	p.algorithm = steps()
	b.Finish()
	return p
}

// findPlan has the run follow the schedule of its own call.
func (r *run) findPlan() {
	switch slot, found := r.g.slot(&r.call); {
	case found:
		r.follow(*slot)
	case r.supplied() != nil:
		r.askProgram(slot)
	default:
		r.writePlan(slot)
	}
}

func (r *run) blocks() int { return len(r.spaces) - int(schedule.FirstBlock) }

func (r *run) writePlan(slot **plan) {
	g := r.g
	*slot = write(&g.builder, *slot, &r.call, r.blocks(), func() string {
		choice := r.tuning.choice(r.call.Kind)
		choice.Early = 0 < r.meeting && r.meeting < surveyAt && !g.port.Replays()
		return g.placement.Plan(&g.builder, &r.call, choice)
	})
	r.follow(*slot)
	(*slot).repeatable, (*slot).header = r.err == nil && r.repeatable(), r.record.header&^numberMask
}

// supplied returns the program's algorithm for the call, or nil. It is not asked about one that
// moves nothing, since it might then finish a meeting alone.
func (r *run) supplied() *Supplied {
	c := &r.call
	if r.g.placement.Divide > 0 || len(c.Ins) > 0 || c.Kind != algorithm.Barrier && c.In.Length+c.Out.Length == 0 {
		return nil
	}
	return r.g.cfg.Supplied[c.Kind]
}

func (r *run) askProgram(slot **plan) {
	var (
		own, b   = r.supplied(), new(schedule.Builder)
		p        *plan
		accepted bool
		err      error
	)
	r.unlocked(func() {
		p = write(b, nil, &r.call, 0, func() string {
			c := r.call
			if c.Overlaps || c.In == c.Out && c.In.Length > 0 {
				c.In, c.Overlaps = b.Scratch(c.In.Length), false
				b.Copy(c.In, r.call.In)
			}
			accepted, err = own.Plan(b, &c, &r.g.placement)
			return own.Name
		})
	}, func() {
		switch {
		case err != nil:
			r.fail(fmt.Errorf("%w: the algorithm %q: %w", pml.ErrInvalid, own.Name, err))
		case accepted:
			*slot = p
			r.follow(p)
		default:
			r.writePlan(slot)
		}
	})
}

package contract

import (
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/descriptor"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

func openCases() []Case {
	return []Case{
		{"open", rule.Open, opening, opens},
		{"open-fails", rule.OpenFails, sockets, failsCleanly},
		{"open-context", rule.OpenContext, 0, outlivesContext},
		{"open-config", rule.OpenConfig, 0, leavesConfig},
		{"open-concurrent", rule.OpenMany, 0, opensConcurrently},
		{"open-two-jobs", rule.OpenMany, 0, keepsJobsApart},
		{"info-constant", rule.Info, 0, keepsInfo},
		{"card-size", rule.Card, anyRail, hasShortCard},
		{"before-start", rule.BeforeStart, 0, answersBeforeStart},
		{"dump", rule.Dump, 0, dumps},
	}
}

// opens adds to what the survey has checked: the declaration and the limits.
func opens(r *rig) {
	e := r.open(r.config(0))
	if r.Info.MaxPayload == 0 && !r.Memory {
		r.fatal(rule.NoFrames, "the module has neither frames nor remote memory")
	}
	for _, m := range e.modules[:r.rail] {
		if m.Info().Rail == r.Info.Rail {
			r.fatal(rule.RailName, "two modules are both rail %q", r.Info.Rail)
		}
	}
}

// failsCleanly gives Open one descriptor more each time, so that it fails at each step that needs one.
func failsCleanly(r *rig) {
	if r.subject.LibraryListens {
		r.t.Skipf("the descriptors are a library's")
	}
	const plenty = 12
	for spare, opened := 0, false; !opened && spare < plenty; spare++ {
		r.leavesNoDescriptor(r.patience(), func(job *rig) {
			job.adjust = func(cfg *btl.Config) { cfg.Interfaces = twoInterfaces() }
			var a *end
			if err := descriptor.Scarcely(spare, func() { a, _ = job.tryOpen(job.config(0)) }); err != nil {
				job.t.Skipf("cannot lower the limit on descriptors: %v", err)
			}
			opened = a != nil
			if !opened {
				return
			}
			// It may have done without a rail, but not without a part of one.
			a.start()
			if b := job.join(1); a.add(b.peer()) == nil && b.add(a.peer()) == nil {
				job.use(a, b)
			}
		})
	}
}

// outlivesContext relies on tryOpen, which ends the context as soon as Open returns.
func outlivesContext(r *rig) {
	a, b := r.pair()
	r.linger()
	r.use(a, b)
}

func leavesConfig(r *rig) {
	describe := func(c *btl.Config) []string {
		return []string{
			fmt.Sprint(c.Rank, c.Size, c.Incarnation, c.Node, c.TLS, c.AutoTLS, c.Named, c.Listener == nil, c.Logger.Handler()),
			fmt.Sprint(c.Key), fmt.Sprint(c.Interfaces, c.Excluded), fmt.Sprint(c.Settings),
		}
	}
	e := r.open(r.config(0))
	e.close()
	check.Equal(r.t, "the Config", describe(r.config(0)), describe(e.cfg))
}

func opensConcurrently(r *rig) {
	ends := make([]*end, jobSize)
	var openers []func()
	for rank := range ends {
		openers = append(openers, func() { ends[rank] = r.open(r.config(rank)) })
	}
	r.t.Together(openers...)
	partner := func(i int) *end {
		if r.Span == OwnRank {
			return ends[i]
		}
		return ends[i^1]
	}
	for i, a := range ends {
		a.mustAdd(partner(i))
	}
	for i, a := range ends {
		r.use(a, partner(i))
	}
}

// keepsJobsApart has two jobs with the same ranks alive at once, and one outlive the other.
func keepsJobsApart(r *rig) {
	a, b := r.pair()
	r.apart(func(other *rig) {
		c, d := other.pair()
		r.use(a, b)
		other.use(c, d)
	})
	r.use(a, b)
}

func keepsInfo(r *rig) {
	a, b := r.pair()
	before := a.m.Info()
	before.Notes = slices.Clone(before.Notes)
	r.use(a, b)
	check.Equal(r.t, "Info after some traffic", before, a.m.Info())
	a.reset(b)
	r.linger()
	check.Equal(r.t, "Info after a reset", before, a.m.Info())
}

func hasShortCard(r *rig) {
	e, err := r.tryOpen(r.config(0))
	r.t.Must("Open", err)
	if n := len(e.m.Card()); n > btl.MaxCard {
		r.t.Fatalf("the card has %d bytes; the limit is %d", n, btl.MaxCard)
	}
}

// answersBeforeStart gives a peer the card that it took before Start, as the stack may.
func answersBeforeStart(r *rig) {
	a, err := r.tryOpen(r.config(0))
	r.t.Must("Open", err)
	info, early, hadMemory := a.m.Info(), a.peer(), a.m.Memory() != nil
	info.Notes = slices.Clone(info.Notes)
	a.start()
	check.Equal(r.t, "Info, before Start and after", info, a.m.Info())
	check.Equal(r.t, "whether there is Memory, before Start and after", hadMemory, a.m.Memory() != nil)
	b := a
	if r.Span != OwnRank {
		b = r.join(1)
		a.mustAdd(b)
	}
	r.t.Must("the card from before Start is not reached", b.add(early))
	r.use(b, a)
}

func dumps(r *rig) {
	a, b := r.pair()
	a.dump()
	r.use(a, b)
	a.dump()
	if r.Info.MaxPayload == 0 {
		return
	}
	accepted, _ := r.fill(a, b)
	a.dump()
	b.dump()
	r.drain(a, b, accepted)
	a.reset(b)
	a.dump()
	r.try(r.frame(a, b, 1))
	a.dump()
	a.remove(b)
	a.dump()
}

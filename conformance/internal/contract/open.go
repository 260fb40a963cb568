package contract

import (
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

func openCases() []Case {
	return []Case{
		{"open", "Open returns one module for each rail, at most MaxRails.", opening, opens},
		{"open-config", "Open may keep cfg, and must not change it.", 0, leavesConfig},
		{"open-concurrent", "It may be called for many ranks at once.", 0, opensConcurrently},
		{"info-constant", "Info holds a module's abilities and costs. It never changes.", 0, keepsInfo},
		{"card-size", "Card returns what a peer needs to reach this module, in at most MaxCard bytes.", 0, hasShortCard},
	}
}

// opens adds to what the survey has checked: the declaration and the limits.
func opens(r *rig) {
	e := r.open(r.config(0))
	if r.Info.MaxPayload == 0 && !r.Memory {
		r.t.Fatalf("the module has neither frames nor remote memory")
	}
	for _, m := range e.modules[:r.rail] {
		if m.Info().Rail == r.Info.Rail {
			r.t.Fatalf("two modules are both rail %q", r.Info.Rail)
		}
	}
}

func leavesConfig(r *rig) {
	describe := func(c *btl.Config) []string {
		return []string{fmt.Sprint(c.Rank, c.Size, c.Incarnation, c.Node, c.Named), fmt.Sprint(c.Key), fmt.Sprint(c.Interfaces)}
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
	for i, a := range ends {
		b := ends[i^1]
		if r.Span == OwnRank {
			b = a
		}
		a.mustAdd(b)
	}
	for i, a := range ends {
		if r.Span == OwnRank {
			r.use(a, a)
		} else {
			r.use(a, ends[i^1])
		}
	}
}

// use proves that a path works, with whatever the rail offers.
func (r *rig) use(a, b *end) {
	if r.Info.MaxPayload > 0 {
		r.greet(a, b)
	}
	if r.Memory {
		r.mustGet(a, r.expose(b, 100, btl.Readable), 0, 100)
	}
}

func keepsInfo(r *rig) {
	a, b := r.pair()
	before := a.m.Info()
	before.Notes = slices.Clone(before.Notes)
	r.use(a, b)
	check.Equal(r.t, "Info after some traffic", before, a.m.Info())
}

func hasShortCard(r *rig) {
	e, err := r.tryOpen(r.config(0))
	r.t.Must("Open", err)
	if n := len(e.m.Card()); n > btl.MaxCard {
		r.t.Fatalf("the card has %d bytes; the limit is %d", n, btl.MaxCard)
	}
}

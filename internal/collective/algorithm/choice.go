package algorithm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/internal/collective/schedule"
)

// The names of the algorithms.
const (
	binomialTree  = "tree"
	bruck         = "bruck"
	chain         = "chain"
	direct        = "direct"
	dissemination = "dissemination"
	doubling      = "doubling"
	halving       = "halving"
	hub           = "hub"
	ring          = "ring"
	viaAllreduce  = "allreduce"

	// These two use what they know of the nodes, and so cannot be forced.
	nodes  = "nodes"
	shared = "shared"
	// flat is a choice among the others.
	flat = "flat"
)

// forcible lists the algorithms that work for any call of a kind.
var forcible = [Kinds][]string{
	Barrier:       {dissemination, doubling, hub, flat},
	Bcast:         {binomialTree, ring, flat},
	Reduce:        {binomialTree, direct, flat},
	Allreduce:     {doubling, halving, direct, hub, flat},
	ReduceScatter: {viaAllreduce, direct, flat},
	Scan:          {doubling, chain},
	Exscan:        {doubling, chain},
	Gather:        {binomialTree, direct},
	Scatter:       {binomialTree, direct},
	Allgather:     {bruck, ring, direct, flat},
	Alltoall:      {bruck, direct, flat},
}

// Tunable returns the kind that has a name, in any case, if its algorithm can be chosen.
func Tunable(name string) (Kind, error) {
	var known []string
	for k := range Kinds {
		if forcible[k] == nil {
			continue
		}
		if strings.EqualFold(name, k.String()) {
			return k, nil
		}
		known = append(known, strings.ToLower(k.String()))
	}
	return 0, fmt.Errorf("%q is not one of the collectives %s", name, strings.Join(known, ", "))
}

// Forced has the algorithm that is forced for each kind, or "".
type Forced [Kinds]string

// ParseForced reads a list such as "allreduce=halving,bcast=flat". The word flat alone stands for
// every collective that has it.
func ParseForced(text string) (f Forced, err error) {
	for item := range strings.SplitSeq(strings.ToLower(text), ",") {
		collective, name, paired := strings.Cut(item, "=")
		collective, name = strings.TrimSpace(collective), strings.TrimSpace(name)
		switch {
		case !paired && (collective == "" || collective == "auto"):
			continue
		case !paired && collective == flat:
			for k, names := range forcible {
				if f[k] == "" && slices.Contains(names, flat) {
					f[k] = flat
				}
			}
			continue
		case !paired:
			return f, fmt.Errorf("%q is not auto, flat, or a collective and its algorithm as in allreduce=halving", collective)
		}
		k, err := Tunable(collective)
		if err != nil {
			return f, err
		}
		if !slices.Contains(forcible[k], name) {
			return f, fmt.Errorf("%s has no algorithm %q, only %s", collective, name, strings.Join(forcible[k], ", "))
		}
		f[k] = name
	}
	return f, nil
}

// String returns a list that ParseForced reads back.
func (f *Forced) String() string {
	var items []string
	for k, name := range f {
		if name != "" {
			items = append(items, strings.ToLower(Kind(k).String())+"="+name)
		}
	}
	return strings.Join(items, ",")
}

// Of returns the algorithm that is forced for a kind, or "".
func (f *Forced) Of(k Kind) string { return f[kinds[k].like] }

// A Choice is what a call's algorithm depends on beyond its arguments and the placement.
type Choice struct {
	Forced string
	// Reproducible keeps the nodes from changing the result of a reduction.
	Reproducible bool
	// Early marks a meeting that comes before the survey of the nodes. Few connections are likely to
	// be open, and opening one costs far more than a message.
	Early bool
}

// placement returns the nodes as a call is to see them.
func (at *Placement) placement(c *Call, choice Choice) *Placement {
	switch {
	case choice.Forced != "", c.Kind.Regroups() && choice.Reproducible && !at.oneNode():
		return at.Flat()
	case c.Kind.Regroups() && !c.Commutes:
		return at.inOrder()
	}
	return at
}

// AsksOrder reports whether the ranks are to find out if their operations commute before a call.
// It takes a round of messages, and pays only for a long vector on nodes whose ranks interleave.
func (at *Placement) AsksOrder(c *Call, choice Choice) bool {
	return at.interleaved && at.Divide == 0 && c.Kind.Regroups() && c.In.Length >= laneVector && choice.Forced == "" && !choice.Reproducible
}

// Plan writes this rank's part in a call, and returns the name of the algorithm.
func (at *Placement) Plan(b *schedule.Builder, c *Call, choice Choice) (name string) {
	p := &planner{Builder: b, Call: c, at: at, early: choice.Early}
	if at.Divide > 0 && kinds[c.Kind].like != Barrier && c.Kind != Split {
		if c.Root != Bystander {
			p.between()
		}
		return direct
	}
	if c.Kind == Neighbors {
		p.neighbors()
		return direct
	}
	p.at = at.placement(c, choice)
	name = choice.Forced
	if name == "" || name == flat {
		name = p.choose()
	}
	if ranks, place := p.at.Neighbours(); p.at.Posts {
		b.UseNode(ranks, place, p.at.Board)
	}
	p.run(name)
	return name
}

func (p *planner) choose() string {
	switch at := p.at; kinds[p.Kind].like {
	case Barrier:
		if name := p.chooseAllreduce(0, 1); name != doubling {
			return name
		}
		return dissemination
	case Bcast:
		return at.chooseBcast(p.Out.Length)
	case Reduce:
		return at.chooseReduce(p.In.Length, p.Unit)
	case Allreduce:
		return p.chooseAllreduce(p.In.Length, p.Unit)
	case ReduceScatter:
		return at.chooseReduceScatter(p.In.Length, p.Unit)
	case Scan, Exscan:
		return at.chooseScan(p.In.Length)
	case Gather:
		return at.chooseGather(p.In.Length)
	case Scatter:
		return at.chooseGather(p.Out.Length)
	case Allgather:
		total, _ := p.outs().measure(at.Size)
		return at.chooseAllgather(total)
	case Alltoall:
		return at.chooseAlltoall(p.In.Length / at.Size)
	}
	return direct
}

func (p *planner) run(name string) {
	switch kinds[p.Kind].like {
	case Barrier, Allreduce:
		p.allreduce(name, p.In, p.Out)
	case Bcast:
		p.bcast(name)
	case Reduce:
		p.reduce(name)
	case ReduceScatter:
		p.reduceScatter(name)
	case Scan, Exscan:
		p.scan(name)
	case Gather, Gatherv:
		p.gather(name)
	case Scatter, Scatterv:
		p.scatter(name)
	case Allgather:
		p.allgather(name)
	case Alltoall, Alltoallv:
		p.alltoall(name)
	}
}

// PlanOnNode writes an allreduce among the ranks of this node, by messages. It uses few
// connections, since opening one costs far more than a message.
func (at *Placement) PlanOnNode(b *schedule.Builder, c *Call) {
	t := at.local()
	t.posts, t.crowded = false, true
	(&planner{Builder: b, Call: c, at: at}).throughHub(t, c.In, c.Out)
}

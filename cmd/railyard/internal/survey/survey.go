// Package survey finds out which transports work on a machine, and which rails
// the ranks of a job would use. It is `railyard info`.
package survey

import (
	"context"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Report is what a survey has found.
type Report struct {
	// Transports are as rank 0 finds them.
	Transports []Transport `json:"transports"`
	// Routes is empty for a job of one rank.
	Routes []Route `json:"routes,omitempty"`
}

// A Transport says whether a transport works.
type Transport struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Reason is why it has no rails.
	Reason string `json:"reason,omitempty"`
	Rails  []Rail `json:"rails,omitempty"`
}

// A Rail is one of a transport's modules.
type Rail struct {
	Name          string   `json:"name"`
	Priority      int      `json:"priority"`
	Delivery      string   `json:"delivery"`
	Intact        bool     `json:"intact"`
	Confidential  bool     `json:"confidential"`
	EagerLimit    int      `json:"eager_limit"`
	PipelineLimit int      `json:"pipeline_limit"`
	Notes         []string `json:"notes,omitempty"`
}

// A Route is what the rails do for one rank and those peers that are alike.
type Route struct {
	Rank  int    `json:"rank"`
	Node  string `json:"node"`
	Peers []int  `json:"peers"`
	Paths []Path `json:"paths"`
}

// A Path is what one rail does for them.
type Path struct {
	Rail   string `json:"rail"`
	Role   string `json:"role"`
	Reason string `json:"reason,omitempty"`
}

// Take surveys a job. Every rank calls it, and rank 0 gets the report.
func Take(ctx context.Context, world *mpi.Comm) (Report, error) {
	rt := world.Runtime()
	// Before the gathering, which opens paths and lets ranks leave.
	mine := routes(rt, world.Rank(), world.Size())
	all, err := mpi.GatherValues(ctx, world, mine, 0)
	if err != nil || world.Rank() != 0 {
		return Report{}, err
	}
	report := Report{Routes: slices.Concat(all...)}
	report.Transports, err = transports(rt)
	return report, err
}

func transports(rt *mpi.Runtime) ([]Transport, error) {
	var found []Transport
	for _, state := range rt.Transports() {
		t := Transport{Name: state.Name, Summary: state.Summary, Reason: text(state.Err)}
		for _, r := range state.Rails {
			i := &r.Info
			t.Rails = append(t.Rails, Rail{r.Name, i.Priority, i.Delivery.String(), i.Intact, i.Confidential, i.EagerLimit, i.PipelineLimit, i.Notes})
		}
		found = append(found, t)
	}
	registered, err := btl.Registered()
	for _, t := range registered {
		if slices.ContainsFunc(found, func(f Transport) bool { return f.Name == t.Name }) {
			continue
		}
		reason := "RAILYARD_TRANSPORTS leaves it out"
		if t.OptIn {
			reason = "it is used only when RAILYARD_TRANSPORTS names it"
		}
		found = append(found, Transport{Name: t.Name, Summary: t.Summary, Reason: reason})
	}
	slices.SortFunc(found, func(a, b Transport) int { return strings.Compare(a.Name, b.Name) })
	return found, err
}

func routes(rt *mpi.Runtime, rank, size int) (found []Route) {
	for peer := range size {
		if peer == rank {
			continue
		}
		var paths []Path
		for _, p := range rt.Paths(peer) {
			if p.Rail != "self" {
				paths = append(paths, Path{p.Rail, p.Role.String(), text(p.Reason)})
			}
		}
		i := slices.IndexFunc(found, func(r Route) bool { return slices.Equal(r.Paths, paths) })
		if i < 0 {
			i, found = len(found), append(found, Route{Rank: rank, Node: rt.Node(rank), Paths: paths})
		}
		found[i].Peers = append(found[i].Peers, peer)
	}
	return found
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/launch/survey"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/mpi"
)

// A rail is one of a rank's modules, under that rank's name for it.
type rail struct {
	Name, Transport string
	Priority        int
	// Thresholds are the lengths at which a message changes its protocol.
	Thresholds                        []int
	Reaches, MemoryOnly, SharesMemory bool
}

// A pair is a rail of rank 0, and the rail of rank 1 that it talks to.
type pair struct {
	ends     [2]rail
	unpaired error // why the second is not known
}

func (p pair) memoryOnly() bool { return p.ends[0].MemoryOnly }

// String returns rank 0's name for the rail, and rank 1's if that differs.
func (p pair) String() string {
	if p.unpaired != nil || p.ends[0].Name == p.ends[1].Name {
		return p.ends[0].Name
	}
	return p.ends[0].Name + " <-> " + p.ends[1].Name
}

// survey finds the rails of both ranks, and the part that each would play in a job.
func (c *checker) survey(ctx context.Context) error {
	type finding struct {
		Rails  []rail
		Routes []survey.Route
	}
	var (
		found [2]finding
		err   error
	)
	trialErr := c.try(ctx, plan{name: "listing the rails", quiet: true}, func(t *trial) {
		found, err = step(ctx, c, "listing the rails", func(context.Context) (finding, error) {
			return finding{t.listRails(), survey.Routes(t.engine.Load())}, nil
		})
	})
	for rank, f := range found {
		c.rails[rank], c.report.Hosts[rank].Routes = f.Rails, f.Routes
	}
	return cmp.Or(err, trialErr)
}

func (t *trial) listRails() (rails []rail) {
	engine, given := t.engine.Load(), t.settings.Settings()
	paths := engine.Paths(t.peer)
	for _, transport := range engine.Transports() {
		for _, r := range transport.Rails {
			rails = append(rails, rail{
				Name: r.Name, Transport: transport.Name, Priority: r.Info.Priority,
				Thresholds: []int{
					r.Info.MaxPayload,
					cmp.Or(given.Int(settings.EagerLimit), r.Info.EagerLimit),
					cmp.Or(given.Int(settings.PipelineLimit), r.Info.PipelineLimit),
					cmp.Or(given.Int(settings.ChunkSize), r.Info.ChunkSize),
				},
				Reaches:    slices.ContainsFunc(paths, func(p bml.PathState) bool { return p.Rail == r.Name && p.Role != bml.Unreachable }),
				MemoryOnly: r.Info.MaxPayload == 0, SharesMemory: r.Info.SharesMemory,
			})
		}
	}
	return rails
}

// findPairs returns a pair for each rail of rank 0 that reaches rank 1: first those with frames, by priority.
func (c *checker) findPairs(ctx context.Context) []pair {
	var withFrames, memoryOnly []pair
	for _, r := range c.rails[0] {
		if !r.Reaches {
			continue
		}
		p := pair{ends: [2]rail{r}}
		p.ends[1], p.unpaired = c.partnerOf(ctx, r)
		if r.MemoryOnly {
			memoryOnly = append(memoryOnly, p)
		} else {
			withFrames = append(withFrames, p)
		}
	}
	slices.SortStableFunc(withFrames, func(a, b pair) int { return cmp.Compare(b.ends[0].Priority, a.ends[0].Priority) })
	return append(withFrames, memoryOnly...)
}

// partnerOf returns the rail of rank 1 that one of rank 0 talks to. Neither names nor order tell
// that. So if there is a choice, rank 0 sends on its rail alone, and rank 1 sees where that arrives.
func (c *checker) partnerOf(ctx context.Context, r rail) (partner rail, err error) {
	candidates := slices.DeleteFunc(slices.Clone(c.rails[1]), func(other rail) bool {
		return !other.Reaches || other.Transport != r.Transport || other.MemoryOnly != r.MemoryOnly
	})
	switch {
	case len(candidates) == 0:
		return rail{}, errors.New("rank 0 expects it to reach rank 1, which has no such rail that reaches rank 0")
	case len(candidates) == 1:
		return candidates[0], nil
	case r.MemoryOnly:
		return rail{}, fmt.Errorf("it carries no frames, so nothing shows which of rank 1's %d such rails is its partner", len(candidates))
	}

	p := plan{name: "finding the partner of " + r.Name, access: map[string]access{}, quiet: true}
	if c.job.Rank == 0 {
		p.access[r.Name] = framesOnly
	} else {
		for _, candidate := range candidates {
			p.access[candidate.Name] = listening
		}
	}
	var heardOn [2]string
	trialErr := c.try(ctx, p, func(t *trial) { heardOn, err = step(ctx, c, "a first message", t.hail) })
	if err := cmp.Or(err, trialErr); err != nil {
		return rail{}, err
	}
	return candidates[slices.IndexFunc(candidates, func(r rail) bool { return r.Name == heardOn[1] })], nil
}

// hail sends a message from rank 0. On rank 1 it returns the rail on which that has arrived.
func (t *trial) hail(ctx context.Context) (heardOn string, err error) {
	if t.job.Rank == 0 {
		return "", mpi.Send(ctx, t.world, []byte{}, t.peer, 0)
	}
	_, err = mpi.Recv(ctx, t.world, []byte{}, t.peer, 0)
	for _, g := range t.gates.all {
		if g.meter.read().Framed > 0 { // even a damaged frame shows the way
			return g.name, nil
		}
	}
	return "", fmt.Errorf("nothing arrived on any rail: %w", err)
}

// Particles follows a gas of particles that fall and bounce in a box, of which each rank has a slab.
// It logs its progress, and writes the particles to a file that NumPy reads.
//
//	railyard run -n 4 --ckpt-dir ckpt --ckpt-interval 1s ./examples/particles
//
// It goes on from its last checkpoint on any number of ranks, with the same result and each line
// once in its log. With a bucket as the directory, that holds even if all the nodes' disks are lost.
//
//	railyard run -n 3 --ckpt-dir s3://bucket/gas --ckpt-cache /tmp/gas --ckpt-interval 1s ./examples/particles
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/railyard-mpi/railyard/arrayfile"
	"github.com/railyard-mpi/railyard/ckpt"
	_ "github.com/railyard-mpi/railyard/ckpt/store/s3" // lets the directory be a bucket
	"github.com/railyard-mpi/railyard/mpi"
)

type options struct {
	particles, steps int
	log, result      string
}

func main() {
	var o options
	flag.IntVar(&o.particles, "particles", 200000, "the number of particles")
	flag.IntVar(&o.steps, "steps", 2000, "the step at which to stop")
	flag.StringVar(&o.log, "log", "particles.log", "log the progress to this `file`")
	flag.StringVar(&o.result, "o", "particles.npy", "write the particles to this `file`")
	flag.Parse()

	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		m, err := ckpt.Open(ctx, world, ckpt.Config{Identity: fmt.Sprint("particles -particles ", o.particles)})
		if err != nil {
			return err
		}
		return run(ctx, world, m, o)
	})
}

// A gas is one rank's state.
type gas struct {
	world     *mpi.Comm
	step      int
	particles []Particle
	bounces   int // on this rank
	log       io.Writer
}

func run(ctx context.Context, world *mpi.Comm, m *ckpt.Manager, o options) error {
	g := &gas{world: world, log: io.Discard}
	if err := g.protect(m, o.log); err != nil {
		return err
	}
	restored, err := m.Restore(ctx)
	if err != nil {
		return err
	}
	if !restored {
		g.fill(o.particles)
	}
	for g.step < o.steps {
		if err := g.advance(ctx); err != nil {
			return err
		}
		save, stop, err := m.Due(ctx)
		if stop {
			return m.Stop(ctx)
		} else if save {
			err = m.Save(ctx)
		}
		if err != nil {
			return err
		}
	}
	// The slabs follow each other, so the file is in the same order on any number of ranks.
	slices.SortFunc(g.particles, func(a, b Particle) int { return cmp.Or(cmp.Compare(a.X[0], b.X[0]), cmp.Compare(a.ID, b.ID)) })
	return errors.Join(arrayfile.WriteList(ctx, world, o.result, g.particles), m.Close(ctx))
}

func (g *gas) protect(m *ckpt.Manager, log string) (err error) {
	if g.world.Rank() == 0 {
		if g.log, err = m.Output("log", log); err != nil {
			return err
		}
	}
	fmt.Fprintln(g.log, "step bounces")
	return errors.Join(
		m.Declare(changes...),
		m.ProtectShared("step", &g.step),
		ckpt.ProtectList(m, "particles", &g.particles, g.owner),
		ckpt.ProtectPerRank(m, "bounces", &g.bounces, g.adoptBounces),
	)
}

// owner returns the rank whose slab a particle is in.
func (g *gas) owner(p Particle) int {
	return min(int(p.X[0]*float64(g.world.Size())), g.world.Size()-1)
}

// adoptBounces shares out the counts of a job that had another number of ranks.
func (g *gas) adoptBounces(ranks int, saved func(rank int) (int, error)) (sum int, _ error) {
	for rank := g.world.Rank(); rank < ranks; rank += g.world.Size() {
		bounces, err := saved(rank)
		if err != nil {
			return 0, err
		}
		sum += bounces
	}
	return sum, nil
}

// fill makes this rank's share of the particles. The first step sends each to its owner.
func (g *gas) fill(count int) {
	for id := g.world.Rank(); id < count; id += g.world.Size() {
		random := rand.New(rand.NewPCG(uint64(id), 0))
		p := Particle{ID: int64(id)}
		for d := range p.X {
			p.X[d], p.V[d] = random.Float64(), random.NormFloat64()
		}
		g.particles = append(g.particles, p)
	}
}

// advance takes one step, and hands on the particles that have left the slab.
func (g *gas) advance(ctx context.Context) error {
	leaving := make([][]Particle, g.world.Size())
	staying := g.particles[:0]
	for _, p := range g.particles {
		g.bounces += p.move()
		if to := g.owner(p); to == g.world.Rank() {
			staying = append(staying, p)
		} else {
			leaving[to] = append(leaving[to], p)
		}
	}
	arrived, err := mpi.AlltoallValues(ctx, g.world, leaving)
	if err != nil {
		return err
	}
	g.particles = staying
	for _, more := range arrived {
		g.particles = append(g.particles, more...)
	}
	g.step++
	if g.step%10 != 0 {
		return nil
	}
	bounces := []int{g.bounces}
	if err := mpi.Allreduce(ctx, g.world, bounces, bounces, mpi.Sum); err != nil {
		return err
	}
	_, err = fmt.Fprintln(g.log, g.step, bounces[0])
	return err
}

const timeStep, gravity = 1e-3, 10

// fly moves a point for one step, and returns how often it has bounced.
func fly(x, v *[2]float64) (bounces int) {
	v[1] -= gravity * timeStep
	for d := range x {
		x[d] += v[d] * timeStep
		if wall := min(max(x[d], 0), 1); wall != x[d] {
			x[d], v[d] = 2*wall-x[d], -v[d]
			bounces++
		}
	}
	return bounces
}

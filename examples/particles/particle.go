package main

import (
	"math"

	"github.com/railyard-mpi/railyard/ckpt"
)

// A Particle has a place in the unit square, and a velocity.
type Particle struct {
	ID   int64
	X, V [2]float64
	// Travelled is how far it has gone since the program began to keep count.
	Travelled float64
}

// changes lets a run go on from the program's first version, which is in testdata.
var changes = []ckpt.Change{ckpt.OptionalField[Particle]("Travelled")}

func (p *Particle) move() (bounces int) {
	p.Travelled += math.Sqrt(p.V[0]*p.V[0]+p.V[1]*p.V[1]) * timeStep
	return fly(&p.X, &p.V)
}

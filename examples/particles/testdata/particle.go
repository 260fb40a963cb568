// This is particle.go in the program's first version.

package main

import "github.com/railyard-mpi/railyard/ckpt"

// A Particle has a place in the unit square, and a velocity.
type Particle struct {
	ID   int64
	X, V [2]float64
}

var changes []ckpt.Change

func (p *Particle) move() (bounces int) { return fly(&p.X, &p.V) }

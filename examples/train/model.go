package main

import (
	"math"
	"math/rand/v2"
)

// A sample is a point of the plane, labelled 1 if it lies in a ring round the
// origin and 0 if not. No straight line tells the two apart.
type sample struct{ x, y, label float64 }

// newSample returns the same sample for the same index on every rank.
func newSample(index int) sample {
	random := rand.New(rand.NewPCG(1, uint64(index)))
	s := sample{x: 4*random.Float64() - 2, y: 4*random.Float64() - 2}
	if r := math.Hypot(s.x, s.y); r > 0.8 && r < 1.7 {
		s.label = 1
	}
	return s
}

// A model is a network with one hidden layer, as one vector: for each hidden
// unit its two weights, its bias and its output weight, and last the output's
// bias.
type model []float64

const hidden = 24

func newModel() model {
	m := make(model, 4*hidden+1)
	random := rand.New(rand.NewPCG(2, 0))
	for i := range m {
		m[i] = random.NormFloat64() / 2
	}
	return m
}

// activity returns the output of a hidden unit for s.
func (m model) activity(unit int, s sample) float64 {
	w := m[4*unit:]
	return math.Tanh(w[0]*s.x + w[1]*s.y + w[2])
}

// forward returns by how much the model misses the label of s, which is also the
// gradient of the output's bias, and the loss, which is the cross-entropy.
func (m model) forward(s sample) (miss, loss float64) {
	logit := m[4*hidden]
	for unit := range hidden {
		logit += m[4*unit+3] * m.activity(unit, s)
	}
	return 1/(1+math.Exp(-logit)) - s.label, max(logit, 0) - logit*s.label + math.Log1p(math.Exp(-math.Abs(logit)))
}

// backward sets one hidden unit's part of gradient, from the samples and their misses.
func (m model) backward(unit int, samples []sample, misses, gradient []float64) {
	g := gradient[4*unit:][:4]
	clear(g)
	for i, s := range samples {
		a := m.activity(unit, s)
		back := misses[i] * m[4*unit+3] * (1 - a*a)
		g[0] += back * s.x
		g[1] += back * s.y
		g[2] += back
		g[3] += misses[i] * a
	}
}

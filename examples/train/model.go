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

// learn adds the gradient of the loss on s to gradient. It returns that loss,
// the cross-entropy, and whether the model labels s rightly.
func (m model) learn(s sample, gradient []float64) (loss float64, right bool) {
	var activity [hidden]float64
	logit := m[4*hidden]
	for u := range activity {
		w := m[4*u:]
		activity[u] = math.Tanh(w[0]*s.x + w[1]*s.y + w[2])
		logit += w[3] * activity[u]
	}
	miss := 1/(1+math.Exp(-logit)) - s.label
	gradient[4*hidden] += miss
	for u, a := range activity {
		g, back := gradient[4*u:], miss*m[4*u+3]*(1-a*a)
		g[0] += back * s.x
		g[1] += back * s.y
		g[2] += back
		g[3] += miss * a
	}
	return max(logit, 0) - logit*s.label + math.Log1p(math.Exp(-math.Abs(logit))), math.Abs(miss) < 0.5
}

package root

import (
	"maps"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// A barrier gathers one barrier of PMI from the machines.
type barrier struct {
	arrived int
	values  map[string]string
	broken  bool
}

func (j *run) atBarrier(values map[string]string) {
	b := &j.barrier
	if b.arrived == 0 {
		b.values = make(map[string]string)
	}
	maps.Copy(b.values, values)
	b.arrived++
	if b.arrived == len(j.sites) {
		b.arrived = 0
		j.broadcast(protocol.PMIRelease{Values: b.values})
	}
}

// breakBarrier fails PMI's barriers, because of a rank that has gone as how says.
func (j *run) breakBarrier(r *rank, how string) {
	if !j.barrier.broken {
		j.barrier.broken = true
		j.broadcast(protocol.PMIBreak{Reason: (&protocol.Failure{Rank: r.Rank, Reason: how}).Error()})
	}
}

package mpi

import "github.com/railyard-mpi/railyard/pml"

// Stats holds a rank's counters, which only grow, and the present lengths of its
// queues. Later releases may add more.
type Stats = pml.Stats

// Stats returns this rank's counters. It waits for no other rank, and still works
// after Close. [github.com/railyard-mpi/railyard/metrics] gives them to Prometheus.
func (rt *Runtime) Stats() Stats { return rt.engine.Stats() }

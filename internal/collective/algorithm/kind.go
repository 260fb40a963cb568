package algorithm

// A Kind tells the collectives apart.
type Kind uint8

// The kinds. Their numbers are in the tags of messages, which checkpoints hold.
const (
	Barrier Kind = 1 + iota
	Bcast
	Reduce
	Allreduce
	ReduceScatter
	Scan
	Exscan
	Gather
	Gatherv
	Scatter
	Scatterv
	Allgather
	Allgatherv
	Alltoall
	Alltoallv
	Dup
	Split
	Fence
	Neighbors

	// Kinds is one more than the last.
	Kinds
)

var kinds = [Kinds]struct {
	name string
	// like is the kind whose algorithms it shares.
	like  Kind
	meets bool
}{
	Barrier:       {"Barrier", Barrier, true},
	Bcast:         {"Bcast", Bcast, false},
	Reduce:        {"Reduce", Reduce, false},
	Allreduce:     {"Allreduce", Allreduce, true},
	ReduceScatter: {"ReduceScatter", ReduceScatter, true},
	Scan:          {"Scan", Scan, false},
	Exscan:        {"Exscan", Exscan, false},
	Gather:        {"Gather", Gather, false},
	Gatherv:       {"Gatherv", Gatherv, false},
	Scatter:       {"Scatter", Scatter, false},
	Scatterv:      {"Scatterv", Scatterv, false},
	Allgather:     {"Allgather", Allgather, true},
	Allgatherv:    {"Allgatherv", Allgather, true},
	Alltoall:      {"Alltoall", Alltoall, true},
	Alltoallv:     {"Alltoallv", Alltoallv, true},
	Dup:           {"Dup", Barrier, true},
	Split:         {"Split", Allgather, true},
	Fence:         {"Fence", Barrier, true},
	Neighbors:     {"an exchange with neighbours", Neighbors, false},
}

func (k Kind) String() string {
	if k == 0 || k >= Kinds {
		return "a collective"
	}
	return kinds[k].name
}

// Meets reports whether no rank can finish such a call before all have begun it.
func (k Kind) Meets() bool { return kinds[k].meets }

// Regroups reports whether its results depend on which ranks share a node.
func (k Kind) Regroups() bool { return k == Reduce || k == Allreduce || k == ReduceScatter }

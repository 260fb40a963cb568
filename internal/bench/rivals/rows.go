// Package rivals runs Railyard's benchmarks and the same tests on the installed
// C MPIs, turn and turn about, and compares the best of each.
package rivals

import (
	"regexp"
	"slices"
)

// A link is the kind of transport that a row is measured on.
type link string

const (
	shm link = "shm"
	tcp link = "tcp"
	ofi link = "ofi"
)

// startup is the row that times a whole job from outside.
const startup = "start"

// A row is one line of the table.
type row struct {
	name  string
	link  link
	ranks int
	test  string
	size  int
	// goal is the ratio to reach, ours over the best rival's, or 0 for none.
	goal float64
}

var rows = []row{
	{"shm latency, 8 B", shm, 2, "latency", 8, 1.1},
	{"shm latency, 8 KiB", shm, 2, "latency", 8 << 10, 1},
	{"shm latency, 64 KiB", shm, 2, "latency", 64 << 10, 1},
	{"shm latency, 1 MiB", shm, 2, "latency", 1 << 20, 0.7},
	{"shm latency, 1 MiB from mpi.Alloc", shm, 2, "mapped", 1 << 20, 0.35},
	{"shm latency, 1 MiB written and read", shm, 2, "touched", 1 << 20, 0.85},
	{"shm message rate, 8 B", shm, 2, "rate", 8, 1},
	{"match among 10,000 posted receives", shm, 2, "match", 10_000, 1.25},
	{"allreduce, 8 B", shm, 2, "allreduce", 8, 1.1},
	{"allreduce, 1 MiB", shm, 2, "allreduce", 1 << 20, 1},
	{"broadcast, 8 B", shm, 2, "bcast", 8, 0},
	{"broadcast, 1 MiB", shm, 2, "bcast", 1 << 20, 0},
	{"alltoall, 8 B", shm, 2, "alltoall", 8, 0},
	{"alltoall, 1 MiB", shm, 2, "alltoall", 1 << 20, 0},
	{"tcp latency, 8 B", tcp, 2, "latency", 8, 1},
	{"tcp latency, 64 KiB", tcp, 2, "latency", 64 << 10, 0.9},
	{"tcp latency, 1 MiB", tcp, 2, "latency", 1 << 20, 1.15},
	{"tcp message rate, 8 B", tcp, 2, "rate", 8, 5},
	{"ofi latency, 8 B, tcp provider", ofi, 2, "latency", 8, 1.15},
	{"allreduce, 8 B, 8 ranks", shm, 8, "allreduce", 8, 1.5},
	{"start, barrier and exit of 64 ranks", shm, 64, startup, 0, 0.25},
}

// higherIsBetter tells the rows that measure a rate from those that measure a time.
func (r row) higherIsBetter() bool { return r.test == "rate" || r.test == "bw" }

// testFor returns the test to run. A C MPI has no memory faster than malloc's.
func (r row) testFor(c *contestant) string {
	if r.test == "mapped" && !c.ours {
		return "latency"
	}
	return r.test
}

// jobs groups the chosen rows into those that one job can measure.
func jobs(chosen *regexp.Regexp) (groups [][]row) {
	for _, r := range rows {
		if !chosen.MatchString(r.name) {
			continue
		}
		i := slices.IndexFunc(groups, func(g []row) bool { return g[0].link == r.link && g[0].ranks == r.ranks })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], r)
	}
	return groups
}

// Package rivals runs Railyard's benchmarks and the same tests on the installed
// C MPIs in turn, and compares the samples that were taken at the same distance
// between the cores.
package rivals

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/internal/bench"
)

// A link is the kind of transport that a row is measured on.
type link string

const (
	shm link = "shm"
	tcp link = "tcp"
	tls link = "tls" // Railyard encrypts, and the rivals use plain tcp
	ofi link = "ofi"
)

// The names of the two sets of sizes. The second shows whether the figures of the
// first hold at sizes that nothing was tuned for.
const (
	Standard = "standard"
	Between  = "between"
)

// A Goal is the most that a group's ratios should be.
type Goal struct {
	Mean  float64 `json:"mean"`
	Worst float64 `json:"worst"`
}

// A definition gives a group's rows in each set of sizes, as arguments of railyard bench.
type definition struct {
	name              string
	link              link
	ranks             int
	goal              Goal
	standard, between string
}

const (
	crowdedRows        = "barrier 0 bcast 8 1M reduce 1M allreduce 8 64k 1M allgather 8 64k alltoall 8"
	crowdedRowsBetween = "barrier 0 bcast 700 200k reduce 200k allreduce 700 24k 300k allgather 700 24k alltoall 700"
)

var definitions = []definition{
	{
		"plain", shm, 2, Goal{0.9, 1.2},
		"latency 8 64 4k 64k 1M touched 1M rate 8 bw 4k 64k match 10000",
		"latency 24 700 8k 200k 600k touched 300k rate 40 bw 1500 24k match 3000",
	},
	{"alloc", shm, 2, Goal{0.35, 0.35}, "mapped 1M", "mapped 600k"},
	{
		"patterns", shm, 2, Goal{0.9, 1.2},
		"exchange 8 4k 64k 1M persistent 64 column 256 face 64 anysource 8 iprobe 8 ssend 8",
		"exchange 200 12k 200k 600k persistent 700 column 180 face 40 anysource 100 iprobe 100 ssend 100",
	},
	{
		"windows", shm, 2, Goal{1.1, 1.5},
		"put 8 4k get 8 1M fetchadd 8 accumulate 8 4k fence 8",
		"put 200 1600 get 200 100k fetchadd 8 accumulate 64 1000 fence 200",
	},
	{
		"collectives", shm, 2, Goal{0.9, 1.2},
		"barrier 0 bcast 8 1M reduce 1M allreduce 8 4k 64k 16M iallreduce 8 64k maxint 64k allgather 64k alltoall 8 1M reducescatter 4k",
		"barrier 0 bcast 700 200k reduce 200k allreduce 200 12k 200k 1M iallreduce 200 12k maxint 24k allgather 24k alltoall 700 200k reducescatter 12k",
	},
	{"crowded", shm, 8, Goal{0.9, 1.2}, crowdedRows, crowdedRowsBetween},
	{"crowded-3", shm, 3, Goal{0.9, 1.2}, crowdedRows, crowdedRowsBetween},
	{"crowded-6", shm, 6, Goal{0.9, 1.2}, crowdedRows, crowdedRowsBetween},
	{
		"tcp", tcp, 2, Goal{1, 1.2},
		"exchange 8 4k 64k 1M ssend 8 allreduce 8 64k iallreduce 8 bcast 1M",
		"exchange 200 12k 200k 600k ssend 100 allreduce 200 24k iallreduce 200 bcast 300k",
	},
	{"tcp-latency", tcp, 2, Goal{1, 1.2}, "latency 8 64k 1M", "latency 700 24k 300k"},
	{"tcp-rate", tcp, 2, Goal{0.2, 0.2}, "rate 8", "rate 40"},
	{"tls-short", tls, 2, Goal{1.4, 1.4}, "latency 8", "latency 100"},
	{"tls-long", tls, 2, Goal{4, 4}, "latency 64k 1M", "latency 200k 600k"},
	{"tls-rate", tls, 2, Goal{0.2, 0.2}, "rate 8", "rate 40"},
	{"ofi", ofi, 2, Goal{1.15, 1.15}, "latency 8", "latency 100"},
	{"ofi-long", ofi, 2, Goal{1.1, 1.1}, "latency 1M 16M", "latency 3M 40M"},
	{"start", shm, 64, Goal{0.25, 0.25}, bench.Start, bench.Start},
}

// GroupNames returns the names of the groups.
func GroupNames() (names []string) {
	for _, d := range definitions {
		names = append(names, d.name)
	}
	return names
}

// A row is one case, and where it runs.
type row struct {
	link  link
	ranks int
	bench.Case
}

// String returns the row's case as it is typed.
func (r row) String() string {
	switch {
	case r.Test == bench.Start:
		return r.Test
	case r.Size == 0 || r.Size%(1<<10) != 0:
		return fmt.Sprintf("%s %d", r.Test, r.Size)
	case r.Size%(1<<20) != 0:
		return fmt.Sprintf("%s %dk", r.Test, r.Size>>10)
	}
	return fmt.Sprintf("%s %dM", r.Test, r.Size>>20)
}

// isRate tells the tests that measure a rate from those that measure a time.
func isRate(test string) bool { return test == "rate" || test == "bw" }

// caseFor returns the case to run. A C MPI has no memory faster than malloc's.
func (r row) caseFor(c *contestant) bench.Case {
	if r.Test == "mapped" && !c.inGo {
		return bench.Case{Test: "latency", Size: r.Size}
	}
	return r.Case
}

// A group is rows that are judged together.
type group struct {
	name string
	goal Goal
	rows []row
}

// A Selection is the groups to measure.
type Selection struct{ groups []group }

// Select picks the rows that match from the named groups, in each named set of sizes.
func Select(names, sizes []string, matching *regexp.Regexp) (s Selection, err error) {
	for _, name := range names {
		if !slices.Contains(GroupNames(), name) {
			return s, fmt.Errorf("there is no group named %q, only %s", name, strings.Join(GroupNames(), ", "))
		}
	}
	for _, set := range sizes {
		if set != Standard && set != Between {
			return s, fmt.Errorf("there are no sizes named %q, only %s and %s", set, Standard, Between)
		}
		for _, d := range definitions {
			g, err := d.at(set)
			if err != nil {
				return s, err
			}
			g.rows = slices.DeleteFunc(g.rows, func(r row) bool { return !matching.MatchString(r.String()) })
			if len(g.rows) > 0 && slices.Contains(names, d.name) {
				s.groups = append(s.groups, g)
			}
		}
	}
	if len(s.groups) == 0 {
		return s, fmt.Errorf("no row matches %q in the chosen groups and sizes", matching)
	}
	return s, nil
}

// at returns the group with one set of sizes.
func (d definition) at(set string) (group, error) {
	g, args := group{name: d.name, goal: d.goal}, d.standard
	if set == Between {
		g.name, args = d.name+", "+Between, d.between
	}
	cases, err := bench.Parse(strings.Fields(args))
	for _, c := range cases {
		g.rows = append(g.rows, row{d.link, d.ranks, c})
	}
	return g, err
}

package binding

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPlansOfSmallMachines(t *testing.T) {
	one, two, four := build(1, 1, 4, each(2)), build(2, 1, 2, each(2)), build(2, 2, 1, each(2))
	for _, c := range []struct {
		l           layout
		ranks, turn int
		want        string
	}{
		{one, 2, 1, "[[0 4 1 5] [2 6 3 7]]"},
		{one, 3, 0, "[[0 4] [1 5] [2 6]]"},
		{one, 3, 2, "[[0 4] [2 6] [3 7]]"},
		{one, 5, 0, "[[0] [4] [1 5] [2 6] [3 7]]"},
		{one, 5, 3, "[[0 4] [1 5] [2 6] [3] [7]]"},
		{one, 8, 3, "[[0] [4] [1] [5] [2] [6] [3] [7]]"},
		{two, 3, 0, "[[0 4] [1 5] [2 6 3 7]]"},
		{two, 3, 1, "[[0 4 1 5] [2 6] [3 7]]"},
		{four, 2, 1, "[[0 4 1 5] [2 6 3 7]]"},
		{four, 3, 1, "[[1 5] [2 6] [3 7]]"},
	} {
		m := readMachine(c.l.sysfs(), c.l.cpus())
		if got := fmt.Sprint(m.plan(c.ranks, c.turn)); got != c.want {
			t.Errorf("%d ranks on %v, turn %d: got %s, want %s", c.ranks, m, c.turn, got, c.want)
		}
	}
}

func TestOneRankAndTooManyStayUnbound(t *testing.T) {
	for _, ranks := range []int{0, 1, 3} {
		if got := Plan([]int{0, 1}, ranks, 0); got != nil {
			t.Errorf("%d ranks on 2 CPUs got %v", ranks, got)
		}
	}
}

func TestEveryNumberOfRanksOnKnownMachines(t *testing.T) {
	for name, l := range map[string]layout{
		"two sockets": build(2, 1, 32, each(2)),
		"NPS4":        build(2, 4, 8, each(2)),
		"hybrid":      build(1, 1, 24, func(core int) int { return 2 - min(core/8, 1) }),
		"SMT4":        build(2, 1, 5, each(4)),
	} {
		m := readMachine(l.sysfs(), l.cpus())
		for ranks := 2; ranks <= len(l); ranks++ {
			if err := l.check(m.plan(ranks, 7*ranks+1), ranks); err != nil {
				t.Errorf("%d ranks on %s: %v", ranks, name, err)
			}
		}
	}
}

func TestCPUNumbersHaveNoLimit(t *testing.T) {
	l := build(8, 2, 64, each(2))
	if err := l.check(readMachine(l.sysfs(), l.cpus()).plan(1100, 5), 1100); err != nil {
		t.Error(err)
	}
}

func TestEveryNumberOfRanksOnAnyAllowedCPUs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		threads := rapid.SliceOfN(rapid.IntRange(1, 4), 1, 3).Draw(t, "threads")
		l := build(rapid.IntRange(1, 2).Draw(t, "sockets"), rapid.IntRange(1, 4).Draw(t, "nodes"), rapid.IntRange(1, 4).Draw(t, "cores"),
			func(core int) int { return threads[core%len(threads)] })
		sys := l.sysfs()
		for _, cpu := range rapid.SliceOf(rapid.IntRange(0, len(l))).Draw(t, "forbidden") {
			delete(l, cpu)
		}
		m, turn := readMachine(sys, l.cpus()), rapid.IntRange(0, 1<<22).Draw(t, "turn")
		for ranks := 2; ranks <= len(l); ranks++ {
			if err := l.check(m.plan(ranks, turn), ranks); err != nil {
				t.Fatalf("%d ranks on %v: %v", ranks, m, err)
			}
		}
	})
}

func TestTurnsLeaveNoCPUOutForGood(t *testing.T) {
	l := build(2, 4, 7, each(2))
	m := readMachine(l.sysfs(), l.cpus())
	for ranks := 2; ranks <= len(l); ranks++ {
		used := make(map[int]bool)
		for turn := 0; turn < 56 && len(used) < len(l); turn++ {
			for _, cpu := range slices.Concat(m.plan(ranks, turn)...) {
				used[cpu] = true
			}
		}
		if len(used) < len(l) {
			t.Errorf("jobs of %d ranks only ever use %d of %d CPUs", ranks, len(used), len(l))
		}
	}
}

// check returns the first promise of Plan that the blocks break.
func (l layout) check(blocks [][]int, ranks int) error {
	all := slices.Concat(blocks...)
	if len(blocks) != ranks || slices.ContainsFunc(blocks, func(b []int) bool { return len(b) == 0 }) {
		return fmt.Errorf("not every rank has CPUs: %v", blocks)
	}
	taken := make(map[int]bool)
	for _, cpu := range all {
		if _, allowed := l[cpu]; !allowed || taken[cpu] {
			return fmt.Errorf("CPU %d is forbidden, or given twice: %v", cpu, blocks)
		}
		taken[cpu] = true
	}
	if !slices.IsSortedFunc(all, func(a, b int) int { return l[a].node - l[b].node }) {
		return fmt.Errorf("the ranks of a node are not neighbours: %v", blocks)
	}
	if err := l.checkCores(blocks); err != nil {
		return err
	}
	return l.checkNodes(blocks)
}

func (l layout) checkCores(blocks [][]int) error {
	inNode, _ := l.count()
	cores := total(inNode)
	lastRank := make(map[int]int)
	for rank, block := range blocks {
		for _, cpu := range block {
			other, used := lastRank[l[cpu].core]
			if used && other != rank && (len(blocks) <= cores || other != rank-1) {
				return fmt.Errorf("ranks %d and %d share a core: %v", other, rank, blocks)
			}
			lastRank[l[cpu].core] = rank
		}
	}
	if len(blocks) >= cores && len(lastRank) < cores {
		return fmt.Errorf("they use %d of %d cores", len(lastRank), cores)
	}
	return nil
}

func (l layout) checkNodes(blocks [][]int) error {
	cores, threads := l.count()
	ranks := make(map[int]int)
	for rank, block := range blocks {
		first, last := l[block[0]].node, l[block[len(block)-1]].node
		switch {
		case first == last:
			ranks[first]++
		case 2*len(blocks) > len(cores):
			return fmt.Errorf("rank %d spans nodes: %v", rank, block)
		default:
			return nil
		}
	}
	for n := range cores {
		fair := float64(len(blocks)*cores[n]) / float64(total(cores))
		if extra := len(blocks) - total(cores); extra > 0 {
			fair = float64(cores[n]) + float64(extra*(threads[n]-cores[n]))/float64(len(l)-total(cores))
		}
		if got := float64(ranks[n]); got <= fair-1 || got >= fair+1 {
			return fmt.Errorf("node %d has %v ranks, and its share is %.2f", n, got, fair)
		}
	}
	return nil
}

// count returns how many cores and threads each node has.
func (l layout) count() (cores, threads map[int]int) {
	cores, threads = make(map[int]int), make(map[int]int)
	seen := make(map[place]bool)
	for _, p := range l {
		if !seen[p] {
			cores[p.node]++
		}
		seen[p] = true
		threads[p.node]++
	}
	return cores, threads
}

func total(counts map[int]int) int { return sum(slices.Collect(maps.Values(counts))) }

func BenchmarkPlanOn512CPUs(b *testing.B) {
	l := build(2, 4, 32, each(2))
	sys, cpus := l.sysfs(), l.cpus()
	for b.Loop() {
		readMachine(sys, cpus).plan(300, 1)
	}
}

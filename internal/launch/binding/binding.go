// Package binding chooses the CPUs of a machine's ranks, and confines them there.
package binding

import (
	"cmp"
	"os"
	"slices"
)

// Plan returns the CPUs of each of so many ranks, or nil if they are better left unbound.
//
// No two ranks share a CPU, and none share a core until every core has one. A rank stays within one
// NUMA node, unless there are at least two nodes for each rank: then it gets whole nodes. The ranks
// follow the order of the machine, so that neighbours are near each other.
//
// Where the machine does not divide evenly, turn decides what is left over and what is shared. Jobs
// that run at once give different turns, which are not negative.
func Plan(cpus []int, ranks, turn int) [][]int {
	if ranks < 2 || ranks > len(cpus) {
		return nil
	}
	return readMachine(os.DirFS("/sys/devices/system"), cpus).plan(ranks, turn)
}

// plan needs a CPU for each rank.
func (m machine) plan(ranks, turn int) (blocks [][]int) {
	cores, spareThreads := make([]int, len(m)), make([]int, len(m))
	for i, n := range m {
		cores[i], spareThreads[i] = len(n), len(n.cpus())-len(n)
	}
	switch allCores := sum(cores); {
	case 2*ranks*slices.Max(cores) <= allCores:
		// With a node for each rank, half of the machine or more would be idle.
		for _, nodes := range deal(m, ranks, turn) {
			blocks = append(blocks, slices.Concat(nodes...).cpus())
		}
	case ranks <= allCores:
		for i, share := range apportion(ranks, cores, turn) {
			for _, own := range deal(m[i], share, turn) {
				blocks = append(blocks, own.cpus())
			}
		}
	default:
		for i, extra := range apportion(ranks-allCores, spareThreads, turn) {
			blocks = append(blocks, m[i].shareCores(extra, turn)...)
		}
	}
	return blocks
}

// apportion divides total in proportion to the weights, whose sum is at least total. What rounding
// down leaves goes to the largest remainders, and among equal ones by turn.
func apportion(total int, weights []int, turn int) []int {
	whole := sum(weights)
	shares, order := make([]int, len(weights)), make([]int, len(weights))
	for i, weight := range weights {
		shares[i], order[i] = total*weight/whole, (turn+i)%len(weights)
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(total*weights[b]%whole, total*weights[a]%whole)
	})
	for _, i := range order[:total-sum(shares)] {
		shares[i]++
	}
	return shares
}

// deal gives each rank an equal block of neighbouring parts, in order. The blocks cover as many
// parts as they can, so jobs that run at once share the whole machine rather than crowd its first
// cores. Turn decides which are left over, so that those jobs do not all leave out the same.
func deal[S ~[]E, E any](parts S, ranks, turn int) (blocks []S) {
	if ranks == 0 {
		return nil
	}
	width := len(parts) / ranks
	places := len(parts) / width
	parts = parts[turn/places%(len(parts)%width+1):]
	for place := range places {
		if (place+turn)%places < ranks {
			blocks = append(blocks, parts[place*width:(place+1)*width])
		}
	}
	return blocks
}

// shareCores returns the CPUs of a rank for each core, and of extra more, for which the node must
// have threads. No core takes a third rank while another could take a second.
func (n node) shareCores(extra, turn int) (blocks [][]int) {
	ranks := slices.Repeat([]int{1}, len(n))
	for i := turn % len(n); extra > 0; i = (i + 1) % len(n) {
		if ranks[i] < len(n[i]) {
			ranks[i]++
			extra--
		}
	}
	for i, threads := range n {
		for rank := range ranks[i] {
			blocks = append(blocks, threads[rank*len(threads)/ranks[i]:(rank+1)*len(threads)/ranks[i]])
		}
	}
	return blocks
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

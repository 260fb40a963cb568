// Package binding chooses the CPUs of a machine's ranks, and confines them there.
package binding

// Plan returns the CPUs of each of so many ranks, or nil if they are better left unbound.
// Jobs that run at once give different turns.
func Plan(cpus []int, ranks, turn int) [][]int {
	if ranks < 2 || ranks > len(cpus) {
		return nil
	}
	return dealCPUs(byCore(cpus), ranks, turn)
}

// dealCPUs gives each rank an equal block of neighbouring CPUs. The blocks cover
// as many CPUs as they can, so jobs that run at once share the whole machine
// rather than crowd its first cores. Where whole blocks are left over, turn
// decides which, so that those jobs do not all leave out the same.
func dealCPUs(cpus []int, ranks, turn int) [][]int {
	width := len(cpus) / ranks
	places := len(cpus) / width
	if places == ranks {
		turn = 0
	}
	blocks := make([][]int, ranks)
	for rank := range blocks {
		first := (turn + rank) % places * width
		blocks[rank] = cpus[first : first+width]
	}
	return blocks
}

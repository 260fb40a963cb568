package launch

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

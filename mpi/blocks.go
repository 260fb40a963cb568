package mpi

// Partition cuts buf into consecutive blocks of the given lengths, as the
// collectives with varying counts take them. The lengths must add up to that
// of buf. Blocks that lie in any other way are made by plain slicing.
func Partition[T any](buf []T, counts []int) ([][]T, error) {
	if err := checkCounts(counts, len(buf)); err != nil {
		return nil, err
	}
	blocks := make([][]T, len(counts))
	for i, n := range counts {
		blocks[i], buf = buf[:n:n], buf[n:]
	}
	return blocks, nil
}

func checkCounts(counts []int, total int) error {
	left := total
	for i, n := range counts {
		if n < 0 || n > left {
			return invalidf("count %d is %d, where %d of the buffer's %d elements are left", i, n, left, total)
		}
		left -= n
	}
	if left != 0 {
		return invalidf("the counts add up to %d, and the buffer has %d elements", total-left, total)
	}
	return nil
}

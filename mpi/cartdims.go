package mpi

import (
	"math"
	"math/bits"
	"slices"
)

// Dims returns dimensions for a grid of exactly size ranks, which is at most
// 1<<31 - 1. It keeps the positive entries of dims, and replaces the zeros, in
// descending order, so that the greatest and the least of them differ as little as can be.
func Dims(size int, dims []int) ([]int, error) {
	if size < 1 || size > math.MaxInt32 {
		return nil, invalidf("a grid cannot have %d ranks", size)
	}
	left, open := size, 0
	for _, n := range dims {
		switch {
		case n == 0:
			open++
		case n < 0 || left%n != 0:
			return nil, invalidf("dimensions %v do not divide %d ranks", dims, size)
		default:
			left /= n
		}
	}
	factors, ok := balance(left, open)
	if !ok {
		return nil, invalidf("dimensions %v do not multiply to %d", dims, size)
	}
	dims = slices.Clone(dims)
	for i, n := range dims {
		if n == 0 {
			dims[i], factors = factors[0], factors[1:]
		}
	}
	return dims, nil
}

// balance returns the count descending factors whose product is n, and whose first and last differ
// least. Among those it is the one whose last is greatest, then the one before, and so on.
func balance(n, count int) (best []int, ok bool) {
	// No more factors than this can be above 1.
	searched := min(count, bits.Len(uint(n)))
	factors, candidates := make([]int, searched), divisors(n)
	spread := func(factors []int) int { return factors[0] - factors[len(factors)-1] }
	// try chooses the factors from the last, and so ascending.
	var try func(n, left int, candidates []int)
	try = func(n, left int, candidates []int) {
		if left == 1 {
			factors[0] = n
			if best == nil || spread(factors) <= spread(best) {
				best = append(best[:0], factors...)
			}
			return
		}
		// The next factor is at most this, and the first of all at least.
		root := math.Pow(float64(n), 1/float64(left))
		if best != nil && left < searched && int(root)-factors[searched-1] > spread(best) {
			return
		}
		for i, factor := range candidates {
			if float64(factor) > root+1e-6 {
				return
			}
			if n%factor == 0 {
				factors[left-1] = factor
				try(n/factor, left-1, candidates[i:])
			}
		}
	}
	if count == 0 {
		return nil, n == 1
	}
	try(n, searched, candidates)
	return append(best, slices.Repeat([]int{1}, count-searched)...), true
}

// divisors returns those of n in ascending order.
func divisors(n int) []int {
	var all []int
	for d := 1; d <= n/d; d++ {
		if n%d == 0 {
			all = append(all, d, n/d)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

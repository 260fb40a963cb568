package mpi

import (
	"math"
	"slices"
)

// Dims returns dimensions for a grid of exactly size ranks, which is at most
// 1<<31 - 1. It keeps the positive entries of dims, and replaces the zeros, in
// descending order, so that the greatest is as small as can be, then the next,
// and so on.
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
	factors, ok := balance(left, open, divisors(left))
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

// balance returns the first list in lexical order of count descending factors
// whose product is n, taking them from candidates, which ascend from 1.
func balance(n, count int, candidates []int) ([]int, bool) {
	if n == 1 || count == 0 {
		return slices.Repeat([]int{1}, count), n == 1
	}
	for i, first := range candidates {
		if first == 1 || n%first != 0 || math.Pow(float64(first), float64(count)) < float64(n) {
			continue
		}
		if rest, ok := balance(n/first, count-1, candidates[:i+1]); ok {
			return append([]int{first}, rest...), true
		}
	}
	return nil, false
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

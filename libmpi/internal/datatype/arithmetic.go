package datatype

import "math/bits"

// An arithmetic remembers whether any of its results overflowed, so that one test serves a
// whole calculation.
type arithmetic struct{ overflow bool }

func (a *arithmetic) add(x, y int) int {
	sum := x + y
	if (sum > x) != (y > 0) {
		a.overflow = true
	}
	return sum
}

func (a *arithmetic) sub(x, y int) int {
	difference := x - y
	if (difference < x) != (y > 0) {
		a.overflow = true
	}
	return difference
}

func (a *arithmetic) mul(x, y int) int {
	high, low := bits.Mul(uint(max(x, -x)), uint(max(y, -y)))
	if high != 0 || int(low) < 0 {
		a.overflow = true
	}
	return x * y
}

package chart

import (
	"math"
	"slices"
	"strconv"
)

// An axis is logarithmic, and runs from one power of its base to a greater one.
type axis struct {
	base        float64
	first, last int     // the powers
	from, to    float64 // their places, in pixels
}

// axisFor returns the shortest axis that holds the values, which are positive.
func axisFor(base float64, values []float64, from, to float64) axis {
	const slack = 1e-9 // a power's logarithm may come out a little to either side
	a := axis{base: base, from: from, to: to}
	a.first = int(math.Floor(a.log(slices.Min(values)) + slack))
	a.last = max(int(math.Ceil(a.log(slices.Max(values))-slack)), a.first+1)
	return a
}

func (a axis) log(value float64) float64 { return math.Log(value) / math.Log(a.base) }

// at returns a value's place.
func (a axis) at(value float64) float64 {
	return a.from + (a.to-a.from)*(a.log(value)-float64(a.first))/float64(a.last-a.first)
}

func (a axis) ticks() (values []float64) {
	for power := a.first; power <= a.last; power++ {
		values = append(values, math.Pow(a.base, float64(power)))
	}
	return values
}

// Bytes writes a size in the largest unit of which it is a whole number.
func Bytes(n int) string {
	units := []string{"B", "KiB", "MiB", "GiB"}
	for ; n > 0 && n%1024 == 0 && len(units) > 1; n /= 1024 {
		units = units[1:]
	}
	return strconv.Itoa(n) + " " + units[0]
}

// number writes a value with three significant digits, and thousands as k.
func number(value float64) string {
	suffix := ""
	if value >= 1000 {
		value, suffix = value/1000, "k"
	}
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // it reads what it wrote
	return strconv.FormatFloat(value, 'f', -1, 64) + suffix
}

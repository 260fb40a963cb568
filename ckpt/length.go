package ckpt

import (
	"maps"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

// A slice that has had one length throughout a run is sized by the problem, and a new run
// that gives it another has another problem. One that grows and shrinks is not.

// lengths returns the lengths of a variable's slices, by their paths within it.
func (v *variable) lengths() map[string]int {
	if v.Kind != kindSlice && v.Kind != kindEncoded {
		return nil
	}
	return value.Lengths(v.v)
}

// steadyLengths returns the lengths that have not changed since the run began, and forgets the others.
func (v *variable) steadyLengths() map[string]int {
	if len(v.steady) > 0 {
		now := v.lengths()
		maps.DeleteFunc(v.steady, func(path string, n int) bool { return now[path] != n })
	}
	return v.steady
}

// checkLengths refuses a variable with a slice that the saved run would not have had. A job
// that goes back to a checkpoint of its own is not checked, since its lengths may have changed.
func (r *restart) checkLengths(v *variable, it *item) error {
	if r.underWay || r.alone || r.intake.begun {
		return nil
	}
	now := v.lengths()
	for _, path := range slices.Sorted(maps.Keys(it.Steady)) {
		if was, is := it.Steady[path], now[path]; is != 0 && is != was {
			what := "the slice" + atPath(path)
			if strings.Contains(path, "[]") {
				what = "the slices at " + path + ", taken together,"
			}
			return mismatchf("%s had %d elements throughout the run that saved it, and now there are %d: "+
				"give the lengths of that run, or leave them 0 to take whichever were saved", what, was, is)
		}
	}
	return nil
}

// inheritLengths is called once a variable has been read. Version 1 does not say which lengths
// were steady. A length then counts as steady if the program gave it and the reading left it alone.
func (v *variable) inheritLengths(it *item) {
	if it.Steady != nil {
		v.steady = maps.Clone(it.Steady)
	}
	v.steadyLengths()
}

func atPath(path string) string {
	if path == "" || path == "[]" {
		return ""
	}
	return " at " + path
}

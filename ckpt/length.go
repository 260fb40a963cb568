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
func (r *restart) checkLengths(v *variable, p piece) error {
	if r.underWay || r.alone || r.intake.begun {
		return nil
	}
	now := v.lengths()
	steady := p.steady()
	for _, path := range slices.Sorted(maps.Keys(steady)) {
		if was, is := steady[path], now[path]; is != 0 && is != was {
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

// paths returns the present path of each slice that is the one that was saved, by the path that it
// had. It is nil if the type has not changed.
func (f *fit) paths() map[string]string {
	switch {
	case f.convertsWhole():
		return map[string]string{}
	case f.byElement:
		return map[string]string{"": ""}
	case f.fitting != nil:
		return f.fitting.Slices
	}
	return nil
}

// steady returns the saved lengths that never changed, by the present paths.
func (p piece) steady() map[string]int {
	paths := p.paths()
	if paths == nil {
		return maps.Clone(p.Steady)
	}
	steady := make(map[string]int)
	for was, is := range paths {
		if n, ok := p.Steady[was]; ok {
			steady[is] = n
		}
	}
	return steady
}

// inheritLengths is called once a variable has been read. Version 1 does not say which lengths
// were steady, and no checkpoint says so of a slice that is new or that the program has made from
// others. Such a length counts as steady if the program gave it and the reading left it alone.
func (r *restart) inheritLengths(v *variable, p piece) {
	if p.Steady != nil && v.steady != nil && (v.adopt == nil || !r.resized()) {
		paths := p.paths()
		if paths == nil {
			clear(v.steady)
		}
		for _, is := range paths {
			delete(v.steady, is)
		}
		maps.Copy(v.steady, p.steady())
	}
	v.steadyLengths()
}

func atPath(path string) string {
	if path == "" || path == "[]" {
		return ""
	}
	return " at " + path
}

package ckpt

import (
	"io"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

// A reading is the checksums of a rank's protected state at one moment, part by part, so
// that two readings tell what has changed between them. A part is named as in `"state".Step`.
type reading map[string]part

type part struct {
	// Sum is the checksum, or for a counter its value.
	Sum  uint64
	Kind partKind
}

type partKind uint8

const (
	// A counter is one integer or boolean, which is what a loop keeps its place in.
	partCounter partKind = iota
	// A clock is one time.Time or time.Duration, and a measure one floating-point number.
	partClock
	partMeasure
	// Bulk is anything larger.
	partBulk
	// A hidden part could not be read, as when a pending receive may be writing to it.
	partHidden
)

func kindOf(v reflect.Value) partKind {
	switch t := v.Type(); {
	case t == reflect.TypeFor[time.Duration](), t == reflect.TypeFor[time.Time]():
		return partClock
	case v.CanFloat(), v.CanComplex():
		return partMeasure
	case v.CanInt(), v.CanUint(), v.Kind() == reflect.Bool:
		return partCounter
	}
	return partBulk
}

// read takes a reading, but does not touch the memory in busy. It calls the functions that write
// protected files if rewrite is set, and otherwise takes what last went through each.
func (vs *variables) read(busy [][]byte, rewrite bool) reading {
	unplaced := slices.Clone(busy)
	inUse := func(memory []byte) bool {
		overlaps := func(buf []byte) bool { return layout.Overlap(memory, buf) }
		unplaced = slices.DeleteFunc(unplaced, overlaps)
		return slices.ContainsFunc(busy, overlaps)
	}
	r := make(reading)
	for name, v := range vs.parts() {
		sum, err := value.Sum(v, inUse)
		r[name] = partOf(v, sum, err == nil)
	}
	for _, v := range vs.all {
		if v.Kind != kindFile {
			continue
		}
		// Busy memory that is in no other variable may be what the file is written from.
		sum := v.fileSum
		readable := len(unplaced) == 0
		if readable && rewrite {
			sum = 0
			readable = v.write(&sum) == nil
		}
		file := part{uint64(sum), partBulk}
		if !readable {
			file = part{Kind: partHidden}
		}
		r[strconv.Quote(v.name)] = file
	}
	return r
}

// numbers is read for the single numbers alone, which costs next to nothing.
func (vs *variables) numbers(busy [][]byte) reading {
	inUse := func(memory []byte) bool {
		return slices.ContainsFunc(busy, func(buf []byte) bool { return layout.Overlap(memory, buf) })
	}
	r := make(reading)
	for name, v := range vs.parts() {
		if kindOf(v) != partBulk {
			sum, err := value.Sum(v, inUse)
			r[name] = partOf(v, sum, err == nil)
		}
	}
	return r
}

// parts yields the parts of all the protected data, by name.
func (vs *variables) parts() iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for _, v := range vs.all {
			if !v.isData() {
				continue
			}
			for p := range value.Parts(v.v) {
				if !yield(strconv.Quote(v.name)+p.Path, p.Value) {
					return
				}
			}
		}
	}
}

func partOf(v reflect.Value, sum uint32, readable bool) part {
	switch kind := kindOf(v); {
	case !readable:
		return part{Kind: partHidden}
	case kind == partCounter && v.CanInt():
		return part{uint64(v.Int()), kind}
	case kind == partCounter && v.CanUint():
		return part{v.Uint(), kind}
	default:
		return part{uint64(sum), kind}
	}
}

// mayBeTime reports whether the part could have been read from a clock. An integer counts
// only if it has at least ten digits.
func (p part) mayBeTime() bool {
	return p.Kind == partClock || p.Kind == partMeasure || p.Kind == partCounter && int64(p.Sum) >= 1e9
}

// A runningSum is the checksum of what has been written to it.
type runningSum uint32

var _ io.Writer = new(runningSum)

func (s *runningSum) Write(p []byte) (int, error) {
	*s = runningSum(crc.Update(uint32(*s), p))
	return len(p), nil
}

// changedSince returns the names of the parts that are known to differ, in order.
func (r reading) changedSince(before reading) (names []string) {
	either := maps.Clone(r)
	maps.Copy(either, before)
	for name := range either {
		now, is := r[name]
		then, was := before[name]
		if now.Kind != partHidden && then.Kind != partHidden && (now != then || is != was) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// only returns those of the named parts that are of one kind.
func (r reading) only(kind partKind, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		p, ok := r[name]
		return !ok || p.Kind != kind
	})
}

// hides reports whether any part is hidden.
func (r reading) hides() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r)), func(p part) bool { return p.Kind == partHidden })
}

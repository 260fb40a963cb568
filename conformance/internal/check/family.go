package check

import (
	"context"
	"crypto/rand"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
)

// A Family is a goroutine and all that descend from it. It knows them by a
// profiler label, so other work in the process does not disturb it.
type Family struct{ label string }

// NewFamily returns a family with no goroutine.
func NewFamily() Family { return Family{rand.Text()} }

// Do calls f as a member of the family. Afterwards the caller is in no family.
func (f Family) Do(fn func()) {
	pprof.Do(context.Background(), pprof.Labels("conformance", f.label), func(context.Context) { fn() })
}

// records returns the profile's records of the family's living goroutines, but for
// the caller and those that only wait for others of the case. Each begins with the number of goroutines that have its stack.
func (f Family) records() []string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder takes every write
	_, records, _ := strings.Cut(profile.String(), "\n")
	return slices.DeleteFunc(strings.Split(records, "\n\n"), func(record string) bool {
		return !strings.Contains(record, f.label) || strings.Contains(record, "check.(*T).guard+") || strings.Contains(record, "check.Family.records+")
	})
}

// Count returns the number of the family's living goroutines.
func (f Family) Count() (count int) {
	for _, record := range f.records() {
		first, _, _ := strings.Cut(record, " ")
		n, _ := strconv.Atoi(first) // the runtime wrote it
		count += n
	}
	return count
}

// Stacks returns the stacks of the family's living goroutines, or "".
func (f Family) Stacks() string {
	var stacks strings.Builder
	for _, record := range f.records() {
		for line := range strings.Lines(record) {
			// A frame is "#", its address, its function and its place.
			if fields := strings.Fields(line); strings.HasPrefix(line, "#\t") && len(fields) > 2 {
				stacks.WriteString("\t" + strings.Join(fields[2:], " ") + "\n")
			}
		}
		stacks.WriteString("\n")
	}
	return stacks.String()
}

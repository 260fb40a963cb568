package check

import (
	"context"
	"crypto/rand"
	"runtime/pprof"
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

// Stacks returns the stacks of the family's living goroutines, or "".
func (f Family) Stacks() string {
	var profile, stacks strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder takes every write
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		if !strings.Contains(record, f.label) || strings.Contains(record, "check.(*T).guard+") {
			continue
		}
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

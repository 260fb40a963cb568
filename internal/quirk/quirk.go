// Package quirk lets a test start the stack in a state that a real job takes
// hours to reach.
package quirk

import "context"

// A Set holds the quirks of one job. Every rank must have the same.
type Set struct {
	// FirstNumber is where the stack's counters start: frame sequences, message
	// numbers, credit, losses, the generations of operations and the numbers of
	// collectives. Agreements then start just below the wrap of their tags.
	FirstNumber uint32
}

type contextKey struct{}

// With returns a context under which the stack starts with s.
func With(ctx context.Context, s Set) context.Context {
	return context.WithValue(ctx, contextKey{}, s)
}

// From returns the quirks that With put in ctx, or none.
func From(ctx context.Context) Set {
	s, _ := ctx.Value(contextKey{}).(Set)
	return s
}

// Package quirk lets a test start the stack in a state that a real job takes
// hours to reach.
package quirk

import "context"

// A Set holds the quirks of one job. Every rank must have the same.
type Set struct {
	// FirstNumber is where frame sequences, message numbers and credit
	// counters start.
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

package mpitest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/railyard-mpi/railyard/mpi"
)

// leave closes the runtime of a rank whose function has succeeded, and returns what
// was wrong with that, or "". It is no failure of the rank's, so the other ranks go on
// to report theirs, and it does not pass for an expected death.
func (j *job) leave(ctx context.Context, world *mpi.Comm) string {
	var problems []string
	for _, err := range split(world.Runtime().Internal().Leave(ctx)) {
		// Whether a message reached a rank before it died is a matter of chance.
		lostToDeath := len(j.doomed) > 0 && errors.Is(err, mpi.ErrUnfinished) && errors.Is(err, mpi.ErrPeerFailed)
		if err != nil && !lostToDeath {
			problems = append(problems, withoutRank(err, world))
		}
	}
	return strings.Join(problems, "\n")
}

// split undoes errors.Join.
func split(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	var parts []error
	for _, part := range joined.Unwrap() {
		parts = append(parts, split(part)...)
	}
	return parts
}

// withoutRank returns the text of a rank's error for a report that names the rank itself.
func withoutRank(err error, world *mpi.Comm) string {
	return strings.TrimPrefix(err.Error(), fmt.Sprintf("rank %d: ", world.Rank()))
}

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
	for _, err := range world.Runtime().Internal().Leave(ctx) {
		// Whether a message reached a rank before it died is a matter of chance.
		lostToDeath := len(j.doomed) > 0 && errors.Is(err, mpi.ErrUnfinished) && errors.Is(err, mpi.ErrPeerFailed)
		if !lostToDeath {
			problems = append(problems, withoutRank(err, world))
		}
	}
	return strings.Join(problems, "\n")
}

// withoutRank returns the text of a rank's error for a report that names the rank itself.
func withoutRank(err error, world *mpi.Comm) string {
	return strings.TrimPrefix(err.Error(), fmt.Sprintf("rank %d: ", world.Rank()))
}

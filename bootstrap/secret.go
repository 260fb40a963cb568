package bootstrap

import (
	"context"
	"fmt"

	"github.com/railyard-mpi/railyard/internal/launch/control"
)

// secret returns the job's secret. Space around it does not count, so a file
// gives the same one with or without a final newline, and the same as a variable.
func (e environment) secret(ctx context.Context) ([]byte, error) {
	switch {
	case !e.hasAny(secretFileVariable):
		return []byte(e.get(secretVariable)), nil
	case e.hasAny(secretVariable):
		return nil, fmt.Errorf("the environment has both %s and %s: set only one", secretVariable, secretFileVariable)
	}
	ctx, cancel := bounded(ctx)
	defer cancel()
	secret, err := control.ReadSecret(ctx, e.get(secretFileVariable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", secretFileVariable, err)
	}
	return secret, nil
}

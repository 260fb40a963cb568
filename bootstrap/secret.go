package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// maxSecret is the length of the longest file that holds a secret.
const maxSecret = 4096

// secret returns the job's secret. Space around it does not count, so a file
// gives the same one with or without a final newline, and the same as a variable.
func (e environment) secret(ctx context.Context) ([]byte, error) {
	switch {
	case !e.hasAny(secretFileVariable):
		return []byte(e.get(secretVariable)), nil
	case e.hasAny(secretVariable):
		return nil, fmt.Errorf("the environment has both %s and %s: set only one", secretVariable, secretFileVariable)
	}
	secret, err := readSecret(ctx, e.get(secretFileVariable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", secretFileVariable, err)
	}
	return secret, nil
}

func readSecret(ctx context.Context, path string) ([]byte, error) {
	// It may be a pipe, whose writer must not be waited for without bound.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	ctx, cancel := bounded(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = f.SetReadDeadline(time.Now()) })()

	text, err := io.ReadAll(io.LimitReader(f, maxSecret+1))
	switch secret := bytes.TrimSpace(text); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("reading %s: %w", path, ctx.Err())
	case err != nil:
		return nil, err
	case len(text) > maxSecret:
		return nil, fmt.Errorf("%s has more than %d bytes", path, maxSecret)
	case len(secret) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	default:
		return secret, nil
	}
}

package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"
)

// none is the value of a step that has none.
type none struct{}

// bounded runs f with a deadline. If f is stuck where no context reaches, as inside a driver,
// it is left behind after a grace of half as long again. So f must not change what its caller reads.
func bounded[T any](ctx context.Context, limit time.Duration, f func(context.Context) (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answered := make(chan answer, 1)
	go func() {
		var a answer
		defer func() {
			if v := recover(); v != nil {
				a.err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
			}
			answered <- a
		}()
		a.value, a.err = f(ctx)
	}()

	select {
	case a := <-answered:
		if errors.Is(a.err, context.DeadlineExceeded) {
			a.err = fmt.Errorf("not done after %v (if it is only slow, raise --timeout): %w", limit, a.err)
		}
		return a.value, a.err
	case <-time.After(limit + limit/2):
		var zero T
		return zero, fmt.Errorf("not done after %v, and stuck in a call that does not return", limit)
	}
}

// step runs f within the time bound, as the peer runs its own, and returns the values of both
// ranks. Both get the same error, which has what went wrong on either.
func step[T any](ctx context.Context, c *checker, name string, f func(context.Context) (T, error)) (values [2]T, err error) {
	if c.control.lost != nil {
		return values, c.control.lost
	}
	type outcome struct {
		Value   T
		Problem string
	}
	var own outcome
	if own.Value, err = bounded(ctx, c.boundOf(name), f); err != nil {
		own.Problem = err.Error()
	}
	both, err := exchange(ctx, c.control, own)
	var problems []string
	if err != nil {
		both[c.job.Rank] = own
	}
	for rank, o := range both {
		values[rank] = o.Value
		if o.Problem != "" {
			problems = append(problems, fmt.Sprintf("rank %d: %s", rank, o.Problem))
		}
	}
	if err != nil {
		problems = append(problems, err.Error())
	}
	if problems != nil {
		return values, fmt.Errorf("%s: %s", name, strings.Join(problems, "; "))
	}
	return values, nil
}

// boundOf returns the time that a step of the current trial may take.
func (c *checker) boundOf(step string) time.Duration {
	return cmp.Or(c.cfg.hurried[c.current+": "+step], c.cfg.Timeout)
}

// do is a step without a value.
func (c *checker) do(ctx context.Context, name string, f func(context.Context) error) error {
	_, err := step(ctx, c, name, func(ctx context.Context) (none, error) { return none{}, f(ctx) })
	return err
}

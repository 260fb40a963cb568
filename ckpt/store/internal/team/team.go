package team

import (
	"context"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/internal/encoding/cause"
)

// A Team is a group on one channel. One goroutine uses it at a time. Whenever
// talking fails, it abandons the group and returns fault.ErrAbandoned.
type Team struct {
	Group
	Channel int
}

// Fail abandons the group because of err, unless that is nil.
func (t Team) Fail(err error) error {
	if err == nil {
		return nil
	}
	t.Abandon()
	return fmt.Errorf("%w: %w", fault.ErrAbandoned, err)
}

// Tell sends v to one rank.
func Tell[T any](ctx context.Context, t Team, to int, v T) error {
	data, err := msgpack.Marshal(v)
	if err == nil {
		err = t.Send(t.Channel, to, data).Wait(ctx)
	}
	return t.Fail(err)
}

// Hear receives what a rank, or Anyone, has told.
func Hear[T any](ctx context.Context, t Team, from int) (v T, sender int, err error) {
	data, sender, err := t.Take(ctx, t.Channel, from)
	if err == nil {
		err = msgpack.Unmarshal(data, &v)
	}
	return v, sender, t.Fail(err)
}

// tree returns the rank's place in the binomial tree on rank 0. The children
// rise, and the ranks below each follow on from those below the one before.
func (t Team) tree() (parent int, children []int) {
	rank := t.Rank()
	for bit := 1; rank&bit == 0 && rank+bit < t.Size(); bit <<= 1 {
		children = append(children, rank+bit)
	}
	return rank & (rank - 1), children
}

// spread gives every rank the v of rank 0.
func spread[T any](ctx context.Context, t Team, v T) (_ T, err error) {
	parent, children := t.tree()
	if t.Rank() != 0 {
		v, _, err = Hear[T](ctx, t, parent)
	}
	for i := len(children) - 1; i >= 0 && err == nil; i-- {
		err = Tell(ctx, t, children[i], v)
	}
	return v, err
}

// An entry is what one rank brings to a step.
type entry[T any] struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // the encoder reads its tag
	Rank     int
	Value    T
	Fault    cause.Packed
}

// pool gives every rank the entries of all, in order, or else their faults.
func pool[T any](ctx context.Context, t Team, entries []entry[T]) ([]entry[T], error) {
	if err := t.Fail(ctx.Err()); err != nil {
		return nil, err
	}
	parent, children := t.tree()
	for _, child := range children {
		more, _, err := Hear[[]entry[T]](ctx, t, child)
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	if t.Rank() != 0 {
		if err := Tell(ctx, t, parent, entries); err != nil {
			return nil, err
		}
	}
	entries, err := spread(ctx, t, entries)
	if err != nil {
		return nil, err
	}
	var faults fault.ByRank
	for _, e := range entries {
		faults.Add(e.Rank, e.Fault.Unpack())
	}
	return entries, faults.Err()
}

// All gives every rank the value of each, or else the errors that any brought.
func All[T any](ctx context.Context, t Team, v T, mine error) ([]T, error) {
	entries, err := pool(ctx, t, []entry[T]{{Rank: t.Rank(), Value: v, Fault: cause.Pack(mine)}})
	if err != nil {
		return nil, err
	}
	values := make([]T, len(entries))
	for i, e := range entries {
		values[i] = e.Value
	}
	return values, nil
}

// Agree is a barrier that gives every rank the errors that any brought.
func Agree(ctx context.Context, t Team, mine error) error {
	var entries []entry[bool]
	if mine != nil {
		entries = append(entries, entry[bool]{Rank: t.Rank(), Fault: cause.Pack(mine)})
	}
	_, err := pool(ctx, t, entries)
	return err
}

// Ask runs f on rank 0 alone, and gives every rank its results.
func Ask[T any](ctx context.Context, t Team, f func() (T, error)) (T, error) {
	var e entry[T]
	if t.Rank() == 0 {
		v, err := f()
		e = entry[T]{Value: v, Fault: cause.Pack(err)}
	}
	e, err := spread(ctx, t, e)
	if err != nil {
		return e.Value, err
	}
	return e.Value, e.Fault.Unpack()
}

// InTurn runs f on every rank, on at most lanes of them at once: each starts
// when the one that many before it has finished. It ends as Agree does.
func InTurn(ctx context.Context, t Team, lanes int, f func() error) error {
	if before := t.Rank() - lanes; before >= 0 {
		if _, _, err := Hear[bool](ctx, t, before); err != nil {
			return err
		}
	}
	mine := f()
	if lanes < t.Size()-t.Rank() {
		if err := Tell(ctx, t, t.Rank()+lanes, true); err != nil {
			return err
		}
	}
	return Agree(ctx, t, mine)
}

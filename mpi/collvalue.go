package mpi

import (
	"context"
	"fmt"
	"math"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

// maxCollectedValue bounds the encoding of one value in a collective.
const maxCollectedValue = min(16<<30, math.MaxInt)

// BcastValue returns the root's v on every rank; the others' v is ignored.
//
// The collectives of values take the types that [SendValue] takes, and up to
// 16 GiB of encoding for each value. If a rank cannot encode a value, it and the
// ranks that were to receive the value get ErrInvalid, and c stays usable. A rank
// that runs out of memory gets syscall.ENOMEM. If it could not even take in the
// encodings, it revokes c so that no rank waits for it.
// [Comm.Barrier] gives the rules that all collectives share.
func BcastValue[T any](ctx context.Context, c *Comm, v T, root int) (T, error) {
	var zero T
	x, err := newRootedExchange[T](c, "BcastValue", root)
	if err != nil {
		return zero, err
	}
	data, length := encodings{nil}, []int64{0}
	if c.Rank() == root {
		data, length = x.encode(v)
	}
	if err := Bcast(ctx, c, length, root); err != nil {
		return zero, renamed(err, x.name)
	}
	if c.Rank() != root {
		if data, err = x.allocate(length); err != nil {
			return zero, err
		}
	}
	err = x.move(ctx, collective.Call{Kind: algorithm.Bcast, Root: root, Out: data.block(0)})
	return x.decodeOne(err, data, root)
}

// GatherValues returns every rank's v, in rank order, on the root, and nil on
// the other ranks. See [BcastValue] for the rules.
func GatherValues[T any](ctx context.Context, c *Comm, v T, root int) ([]T, error) {
	x, err := newRootedExchange[T](c, "GatherValues", root)
	if err != nil {
		return nil, err
	}
	own, length := x.encode(v)
	defer own.release()
	var lengths []int64
	if c.Rank() == root {
		lengths = make([]int64, c.Size())
	}
	if err := Gather(ctx, c, length, lengths, root); err != nil {
		return nil, renamed(err, x.name)
	}
	all, err := x.allocate(lengths)
	if err != nil {
		return nil, err
	}
	err = x.move(ctx, collective.Call{Kind: algorithm.Gatherv, Root: root, In: own.block(0), Uneven: collective.Uneven{Outs: all.blocks()}})
	return x.decode(err, all, 0)
}

// ScatterValues returns the root's values[i] on rank i. The other ranks' values
// are ignored. See [BcastValue] for the rules.
func ScatterValues[T any](ctx context.Context, c *Comm, values []T, root int) (T, error) {
	var zero T
	x, err := newRootedExchange[T](c, "ScatterValues", root)
	if err != nil {
		return zero, err
	}
	if c.Rank() != root {
		values = nil
	} else if err := c.checkLength(x.name, "values", len(values), c.Size()); err != nil {
		return zero, c.abandon(err)
	}
	all, lengths := x.encode(values...)
	defer all.release()
	length := []int64{0}
	if err := Scatter(ctx, c, lengths, length, root); err != nil {
		return zero, renamed(err, x.name)
	}
	own, err := x.allocate(length)
	if err != nil {
		return zero, err
	}
	err = x.move(ctx, collective.Call{Kind: algorithm.Scatterv, Root: root, Out: own.block(0), Uneven: collective.Uneven{Ins: all.blocks()}})
	return x.decodeOne(err, own, root)
}

// AllgatherValues returns every rank's v, in rank order, on every rank. See
// [BcastValue] for the rules.
func AllgatherValues[T any](ctx context.Context, c *Comm, v T) ([]T, error) {
	x, err := newExchange[T](c, "AllgatherValues")
	if err != nil {
		return nil, err
	}
	own, length := x.encode(v)
	defer own.release()
	lengths := make([]int64, c.Size())
	if err := Allgather(ctx, c, length, lengths); err != nil {
		return nil, renamed(err, x.name)
	}
	all, err := x.allocate(lengths)
	if err != nil {
		return nil, err
	}
	err = x.move(ctx, collective.Call{Kind: algorithm.Allgatherv, In: own.block(0), Uneven: collective.Uneven{Outs: all.blocks()}})
	return x.decode(err, all, 0)
}

// AlltoallValues sends values[i] to rank i, and returns what each rank sent to
// this one. See [BcastValue] for the rules.
func AlltoallValues[T any](ctx context.Context, c *Comm, values []T) ([]T, error) {
	x, err := newExchange[T](c, "AlltoallValues")
	if err != nil {
		return nil, err
	}
	if err := c.checkLength(x.name, "values", len(values), c.Size()); err != nil {
		return nil, err
	}
	out, lengths := x.encode(values...)
	defer out.release()
	if err := Alltoall(ctx, c, lengths, lengths); err != nil {
		return nil, renamed(err, x.name)
	}
	in, err := x.allocate(lengths)
	if err != nil {
		return nil, err
	}
	err = x.move(ctx, collective.Call{Kind: algorithm.Alltoallv, Uneven: collective.Uneven{Ins: out.blocks(), Outs: in.blocks()}})
	return x.decode(err, in, 0)
}

// AllreduceValue folds the ranks' v from left to right, and returns the result
// on every rank. Each rank receives and folds all the values, so merge need not
// be associative, and may change its arguments. See [BcastValue] for the rules.
func AllreduceValue[T any](ctx context.Context, c *Comm, v T, merge func(acc, in T) T) (T, error) {
	var acc T
	if merge == nil {
		return acc, c.invalid("AllreduceValue", "the operation is nil")
	}
	all, err := AllgatherValues(ctx, c, v)
	if err != nil {
		return acc, renamed(err, "AllreduceValue")
	}
	acc = all[0]
	for _, in := range all[1:] {
		acc = merge(acc, in)
	}
	return acc, nil
}

// A valueExchange is a collective of values: one of the lengths of their
// encodings, and then one of the encodings. A value that cannot be encoded
// travels as nothing, so that every rank gets through both.
type valueExchange[T any] struct {
	c         *Comm
	name      string
	signature uint32
	refused   error // why one of this rank's values could not be encoded
}

// unencoded stands for the length of such a value.
const unencoded = -1

func newExchange[T any](c *Comm, name string) (*valueExchange[T], error) {
	if err := c.usableIntra(name); err != nil {
		return nil, err
	}
	if err := value.Check[T](); err != nil {
		return nil, c.invalid(name, "%w", err)
	}
	return &valueExchange[T]{c: c, name: name, signature: value.Signature[T]()}, nil
}

func newRootedExchange[T any](c *Comm, name string, root int) (*valueExchange[T], error) {
	x, err := newExchange[T](c, name)
	if err == nil {
		err = c.checkRank(name, "root", root)
	}
	return x, err
}

// encodings has a buffer for each value of an exchange, or nil for one that could not be encoded.
type encodings []*value.Buffer

func (e encodings) block(i int) []byte {
	if e[i] == nil {
		return nil
	}
	return e[i].Bytes
}

func (e encodings) blocks() layout.Blocks {
	all := make([][]byte, len(e))
	for i := range all {
		all[i] = e.block(i)
	}
	return layout.BlocksOf(all)
}

func (e encodings) release() {
	for _, b := range e {
		b.Release()
	}
}

// move makes the collective of the encodings.
func (x *valueExchange[T]) move(ctx context.Context, c collective.Call) error {
	c.Name, c.Element = x.name, collective.Element{Signature: x.signature, Size: 1}
	return x.c.group().Do(ctx, &c)
}

func (x *valueExchange[T]) encode(values ...T) (encoded encodings, lengths []int64) {
	encoded, lengths = make(encodings, len(values)), make([]int64, len(values))
	for i := range values {
		b, err := value.Pack(&values[i])
		if err == nil && len(b.Bytes) > maxCollectedValue {
			err = fmt.Errorf("a value takes %d bytes, and the limit is %d", len(b.Bytes), maxCollectedValue)
		}
		if err != nil {
			x.refused, lengths[i] = x.c.errorf(x.name, Undefined, Undefined, unencodable(err)), unencoded
			continue
		}
		encoded[i], lengths[i] = b, int64(len(b.Bytes))
	}
	return encoded, lengths
}

// allocate returns room for encodings, and nil for those that are not coming.
func (x *valueExchange[T]) allocate(lengths []int64) (encodings, error) {
	rooms := make(encodings, len(lengths))
	for i, n := range lengths {
		if n < unencoded || n > maxCollectedValue {
			return nil, x.c.abandon(x.c.invalid(x.name, "a rank announced a value of %d bytes: it has called another collective", n))
		}
		if n == unencoded {
			continue
		}
		room, err := value.NewBuffer(int(n))
		if err != nil {
			return nil, x.c.abandon(x.c.errorf(x.name, Undefined, Undefined, err))
		}
		rooms[i] = room
	}
	return rooms, nil
}

// decode returns the values that came, in an exchange with the given outcome,
// from the ranks from first on. It takes over their buffers.
func (x *valueExchange[T]) decode(outcome error, arrived encodings, first int) ([]T, error) {
	switch {
	case outcome != nil:
		return nil, outcome
	case x.refused != nil:
		return nil, x.refused
	}
	var values []T
	for i, data := range arrived {
		if data == nil {
			return nil, x.c.errorf(x.name, first+i, Undefined, invalidf("rank %d could not encode its value", first+i))
		}
		v, err := value.Unpack[T](data)
		if err != nil {
			return nil, x.c.errorf(x.name, first+i, Undefined, undecodable(err))
		}
		values = append(values, v)
	}
	return values, nil
}

func (x *valueExchange[T]) decodeOne(outcome error, encoding encodings, source int) (v T, err error) {
	values, err := x.decode(outcome, encoding, source)
	if err != nil {
		return v, err
	}
	return values[0], nil
}

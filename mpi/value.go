package mpi

import (
	"context"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/pml"
)

// valueLayout is the layout of a message that holds value.Marshal of a T. It
// counts in bytes.
func valueLayout[T any]() pml.Layout { return pml.Layout{Signature: value.Signature[T](), Size: 1} }

// unencodable and undecodable give an error of package value its cause. Want of memory
// is no fault of the value's.
func unencodable(err error) error { return blameValue(ErrInvalid, "encoding", err) }
func undecodable(err error) error { return blameValue(ErrType, "decoding", err) }

func blameValue(cause error, doing string, err error) error {
	if errors.Is(err, memory.ErrExhausted) {
		return fmt.Errorf("%s the value: %w", doing, err)
	}
	return fmt.Errorf("%w: %w", cause, err)
}

// SendValue sends v, which may hold strings, slices, maps and pointers, to be
// received by [RecvValue]. A type without pointers travels as its memory, and
// any other as msgpack, in which each slice without pointers is again its memory.
// What could not arrive as it was is refused with ErrInvalid, before anything is sent:
//
//   - an unexported field, unless it is tagged `msgpack:"-"`, which leaves it
//     out, or `msgpack:"name"`, which includes it;
//   - a channel, a function, or an interface type with methods other than error;
//   - an `any` that holds other than a predeclared type, a time.Time, a
//     time.Duration, or a slice or string-keyed map of those or of `any`;
//   - an error that holds a nil pointer;
//   - a cycle, or nesting more than 10,000 levels deep.
//
// A type with marshaling methods, such as time.Time or big.Int, travels by them.
// An error arrives as nil, or with up to 4 KiB of its text and with the causes that errors.Is
// finds in it, but without its type. Memory that v reaches twice arrives as two copies. With no
// memory for the encoding it gives syscall.ENOMEM, and sends nothing.
func SendValue[T any](ctx context.Context, c *Comm, v T, dest, tag int) error {
	if !c.live() {
		return c.errorf("SendValue", dest, tag, c.whyUnusable())
	}
	message, err := value.Pack(&v)
	if err != nil {
		return c.errorf("SendValue", dest, tag, unencodable(err))
	}
	defer message.Release()
	return renamed(c.p.Send(ctx, message.Bytes, valueLayout[T](), dest, tag, pml.Standard), "SendValue")
}

// RecvValue receives a message from [SendValue]. Its status counts 1, or 0 from
// ProcNull. If the message holds anything that a T has no place for, such as
// an unknown field or a number out of range, it is consumed and gives ErrType.
// So does one whose value would take more than 1 MiB and 64 times the message's
// own size. With no memory for the message or for its value, it is consumed too,
// and gives syscall.ENOMEM. None of these affects the sender.
func RecvValue[T any](ctx context.Context, c *Comm, source, tag int) (T, Status, error) {
	var zero T
	if !c.live() {
		return zero, noMessage(), c.errorf("RecvValue", source, tag, c.whyUnusable())
	}
	if err := value.Check[T](); err != nil {
		return zero, noMessage(), c.errorf("RecvValue", source, tag, invalidf("%w", err))
	}
	message, status, err := recvEncoding(ctx, c, valueLayout[T](), source, tag)
	status.Count = 0
	if err != nil || status.Source == ProcNull {
		return zero, status, err
	}
	v, err := value.Unpack[T](message)
	if err != nil {
		return zero, status, c.errorf("RecvValue", status.Source, status.Tag, undecodable(err))
	}
	status.Count = 1
	return v, status, nil
}

// recvEncoding claims a message and receives it into a buffer of its size. One that cannot be
// received is consumed into no room at all.
func recvEncoding(ctx context.Context, c *Comm, l pml.Layout, source, tag int) (*value.Buffer, Status, error) {
	m, s, err := c.p.Claim(ctx, source, tag)
	if err != nil {
		return nil, statusOf(s), renamed(err, "RecvValue")
	}
	size := 0
	if fits := s.Signature == 0 || s.Signature == l.Signature; fits && s.Count <= maxAllocation {
		size = s.Count
	}
	var room []byte
	message, refused := value.NewBuffer(size)
	if refused == nil {
		room = message.Bytes
	}
	s, err = m.Irecv(room, l).Wait(ctx)
	if refused != nil && errors.Is(err, ErrTruncated) {
		err = c.errorf("RecvValue", s.Source, s.Tag, fmt.Errorf("%w to nothing: %w", ErrTruncated, refused))
	}
	return message, statusOf(s), renamed(err, "RecvValue")
}

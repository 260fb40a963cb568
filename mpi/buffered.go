package mpi

import (
	"context"
	"fmt"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/pml"
)

const defaultSendBuffer = 64 << 20

// BsendOverhead is what each buffered send takes of the send buffer, in bytes,
// besides its message.
const BsendOverhead = 256

// A sendBuffer accounts for the copies that buffered sends hold. A reservation
// never takes used above limit, except in a replay.
type sendBuffer struct {
	limit, used atomic.Int64
	unfinished  atomic.Int64 // the sends that have outlasted their calls
}

func (b *sendBuffer) reserve(size int64) bool {
	for {
		used := b.used.Load()
		if size > b.limit.Load()-used {
			return false
		}
		if b.used.CompareAndSwap(used, used+size) {
			return true
		}
	}
}

// SetSendBuffer bounds the bytes that this rank's unfinished buffered sends
// may hold. The default is 64 MiB. Memory is taken only as it is needed, and
// sends already made are not affected.
func (rt *Runtime) SetSendBuffer(bytes int) error {
	if bytes < 0 {
		return rt.world.invalid("SetSendBuffer", "the size is %d, and cannot be negative", bytes)
	}
	rt.buffered.limit.Store(int64(bytes))
	return nil
}

// FlushSendBuffer waits until no buffered send of this rank is unfinished, so that the whole
// send buffer is free. If ctx ends first, the sends go on, and [RecoverReplay] is ruled out.
func (rt *Runtime) FlushSendBuffer(ctx context.Context) error {
	if !private.Await(ctx, rt.engine, func() bool { return rt.buffered.unfinished.Load() == 0 }) {
		rt.replay.forbid("the context of FlushSendBuffer has ended")
		return rt.world.errorf("FlushSendBuffer", Undefined, Undefined, ctx.Err())
	}
	return nil
}

// Bsend is a buffered [Send]: it copies buf and never waits for the receiver.
// It fails with ErrBufferFull if the copy would pass the limit of
// [Runtime.SetSendBuffer], and with syscall.ENOMEM if there is no memory for it.
// Then nothing is sent. [Runtime.Close] waits for the message to be delivered,
// and reports a failure that came too late for Bsend.
func Bsend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) error {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return c.refusal("Bsend", t, dest, tag)
	}
	return c.bsendUnlessEnded(ctx, "Bsend", &viewBuffer{strided.Whole(layout.Bytes(buf)), wireLayout(t)}, dest, tag)
}

func (c *Comm) bsendUnlessEnded(ctx context.Context, op string, b *viewBuffer, dest, tag int) error {
	// A send to nobody fails if ctx has ended, and does the same in a replay.
	if ctx.Err() != nil || c.rt.replay != nil {
		if err := c.p.Send(ctx, nil, pml.Layout{}, ProcNull, 0, pml.Standard); err != nil {
			return c.errorf(op, dest, tag, causeOf(err))
		}
	}
	return c.bsend(op, b, dest, tag)
}

// Ibsend is [Bsend] with its outcome in a request, which is complete at once.
func Ibsend[T any](c *Comm, buf []T, dest, tag int) Request {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return failedRequest(c.refusal("Ibsend", t, dest, tag))
	}
	b := viewBuffer{strided.Whole(layout.Bytes(buf)), wireLayout(t)}
	return Request{private.Completed(c.rt.engine, c.bsend("Ibsend", &b, dest, tag))}
}

func (c *Comm) bsend(op string, b *viewBuffer, dest, tag int) error {
	if dest == ProcNull {
		_, _, err := c.p.Isend(nil, b.layout, dest, tag, pml.Standard).Test()
		return renamed(err, op)
	}
	buffer, size := &c.rt.buffered, int64(b.memory.Len())+BsendOverhead
	if !c.reserve(size) {
		return c.errorf(op, dest, tag, fmt.Errorf("%w: %d bytes are needed, and %d of %d are in use; see Runtime.SetSendBuffer",
			ErrBufferFull, size, buffer.used.Load(), buffer.limit.Load()))
	}
	held, err := private.Staging(c.rt.engine).Get(&b.memory)
	if err != nil {
		buffer.used.Sub(size)
		return c.errorf(op, dest, tag, err)
	}
	held.Pack()
	held.Detach()
	r := c.p.Isend(held.Bytes, b.layout, dest, tag, pml.Standard)
	if _, done, err := r.Test(); done {
		held.Release()
		buffer.used.Sub(size)
		return renamed(err, op)
	}
	buffer.unfinished.Inc()
	r.Then(func(pml.Status, error) {
		held.Release()
		buffer.used.Sub(size)
		buffer.unfinished.Dec()
	})
	r.Detach()
	return nil
}

// reserve takes room in the send buffer. A replay finds it if the first incarnation did.
func (c *Comm) reserve(size int64) bool {
	buffer, full := &c.rt.buffered, uint64(0)
	if !buffer.reserve(size) {
		c.rt.engine.Progress() // earlier sends may have finished unseen
		if !buffer.reserve(size) {
			full = 1
		}
	}
	was := private.Choose(c.p, full)
	if was != full {
		buffer.used.Add((int64(full) - int64(was)) * size)
	}
	return was == 0
}

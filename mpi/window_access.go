package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/pml"
)

// has reports whether n elements at offset are within a region.
func (w *Window[T]) has(r Region, offset, n int) bool {
	return uint64(r.length) < w.limit && uint64(offset) <= uint64(r.length) && n <= int(r.length)-offset
}

// reaches reports whether an access may try the engine's fast path. It is inlined, and leaves the
// explaining to aim.
func (w *Window[T]) reaches(r Region, offset, n int) bool {
	return w != nil && r.window == w.name && w.has(r, offset, n) && !w.freed.Load()
}

// aim points an access at n elements of a region, if they are there.
func (w *Window[T]) aim(a *pml.Access, op string, r Region, offset, n int) error {
	if err := w.usable(op); err != nil {
		return err
	}
	a.Rank, a.Region = r.Rank(), r.number
	if !w.owns(r) {
		return w.comm.invalid(op, "the region is not of this window")
	}
	if uint(a.Rank) >= uint(len(w.lengths)) {
		return nil // it is ProcNull, or the engine will say what it should be
	}
	if !w.has(r, offset, n) {
		return w.comm.errorf(op, a.Rank, Undefined,
			invalidf("%d elements at offset %d are out of bounds: the region has %d", n, offset, r.Len()))
	}
	a.Offset = offset * w.size
	return nil
}

// do carries out an access to n elements of a region.
func (w *Window[T]) do(ctx context.Context, op string, a *pml.Access, r Region, offset, n int) error {
	if w.reaches(r, offset, n) {
		a.Rank, a.Region, a.Offset = r.Rank(), r.number, offset*w.size
	} else if err := w.aim(a, op, r, offset, n); err != nil {
		return err
	}
	if err := w.p.Do(ctx, a); err != nil {
		return renamed(err, op)
	}
	return nil
}

// start is the nonblocking do.
func (w *Window[T]) start(op string, a *pml.Access, r Region, offset, n int) Request {
	if err := w.aim(a, op, r, offset, n); err != nil {
		return w.refuse(err)
	}
	return Request{w.p.Start(a)}
}

// refuse returns a request that has failed, and that a flush reports too.
func (w *Window[T]) refuse(err error) Request {
	if !w.Comm().exists() {
		return failedRequest(err)
	}
	return Request{private.Refuse(w.p, err)}
}

// Get fills buf with the elements of a region from offset on.
//
// Like every access it fails with ErrInvalid if it is out of bounds, and with
// ErrDetached if the region is no longer there; neither touches any memory. If
// ctx ends, it is withdrawn unless its first byte may have moved, and ctx's error
// means that it had no effect. After ErrPeerFailed its effect is unknown.
func Get[T any](ctx context.Context, w *Window[T], buf []T, from Region, offset int) error {
	if w.reaches(from, offset, len(buf)) && ctx.Err() == nil && private.Copy(w.p, pml.Get, int(from.rank), from.number, offset*w.size, layout.Bytes(buf)) {
		return nil
	}
	return w.do(ctx, "Get", &pml.Access{Action: pml.Get, Buf: layout.Bytes(buf)}, from, offset, len(buf))
}

// Iget starts a [Get]. Its request is completed by a wait or a test, or by
// [Window.Flush], [Window.Fence] or [Window.Free].
func Iget[T any](w *Window[T], buf []T, from Region, offset int) Request {
	return w.start("Iget", &pml.Access{Action: pml.Get, Buf: layout.Bytes(buf)}, from, offset, len(buf))
}

// Put stores buf in a region from offset on, and returns when it is in the
// target's memory. [Get] gives the rules that all accesses share.
func Put[T any](ctx context.Context, w *Window[T], buf []T, to Region, offset int) error {
	if w.reaches(to, offset, len(buf)) && ctx.Err() == nil && private.Copy(w.p, pml.Put, int(to.rank), to.number, offset*w.size, layout.Bytes(buf)) {
		return nil
	}
	return w.do(ctx, "Put", &pml.Access{Action: pml.Put, Buf: layout.Bytes(buf)}, to, offset, len(buf))
}

// Iput starts a [Put]. See [Iget] for its request.
func Iput[T any](w *Window[T], buf []T, to Region, offset int) Request {
	return w.start("Iput", &pml.Access{Action: pml.Put, Buf: layout.Bytes(buf)}, to, offset, len(buf))
}

// PutNotify is a [Put] that then sends the target one notification with the tag,
// for [Window.WaitNotify]. It does not wait for that to be taken.
func PutNotify[T any](ctx context.Context, w *Window[T], buf []T, to Region, offset, tag int) error {
	return w.do(ctx, "PutNotify", &pml.Access{Action: pml.Put, Buf: layout.Bytes(buf), Notify: true, Tag: tag}, to, offset, len(buf))
}

// IputNotify starts a [PutNotify]. See [Iget] for its request. Notifications
// leave in the order in which their puts complete.
func IputNotify[T any](w *Window[T], buf []T, to Region, offset, tag int) Request {
	return w.start("IputNotify", &pml.Access{Action: pml.Put, Buf: layout.Bytes(buf), Notify: true, Tag: tag}, to, offset, len(buf))
}

// WaitNotify takes a notification from source with the tag, which may be
// AnySource and AnyTag. The put that it tells of is then in this rank's memory.
// It is [Recv] of an empty message on [Window.Comm], where [Irecv] and [Iprobe]
// work too.
func (w *Window[T]) WaitNotify(ctx context.Context, source, tag int) (Status, error) {
	const name = "WaitNotify"
	if err := w.usable(name); err != nil {
		return Status{Source: source, Tag: tag}, err
	}
	status, err := Recv[byte](ctx, w.comm, nil, source, tag)
	return status, renamed(err, name)
}

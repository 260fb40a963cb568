package reduce

import (
	"context"
	"unsafe"

	"github.com/railyard-mpi/railyard/mpi"
)

// An Operation is an operation on one type. The memory that it is given holds whole packed elements.
type Operation interface {
	// Combine sets each element of acc to acc∘in. The two are equally long.
	Combine(acc, in []byte)
	// Do makes a blocking collective with it, and Start starts a nonblocking one.
	Do(ctx context.Context, c *mpi.Comm, call Call) error
	Start(c *mpi.Comm, call Call) mpi.Request
	// Unit returns the number of bytes that a Call's Counts count as one.
	Unit() int
}

// A Collective names one that reduces.
type Collective int

// These are named as in package mpi.
const (
	Allreduce Collective = iota
	Reduce
	ReduceScatter
	ReduceScatterv
	Scan
	Exscan
)

// A Call is a collective with the arguments that package mpi takes for it.
type Call struct {
	Collective Collective
	Send, Recv []byte
	Root       int
	Counts     []int
}

// A typed is an Operation that sees memory as elements of T.
type typed[T any] mpi.Op[T]

func of[T any](op mpi.Op[T]) Operation { return typed[T](op) }

// ofRecords returns an operation on elements of so many bytes.
func ofRecords(size int, op mpi.Op[byte]) Operation { return of(mpi.Records(size, op)) }

func (t typed[T]) Combine(acc, in []byte) { t(as[T](acc), as[T](in)) }

func (t typed[T]) Unit() int { return sizeOf[T]() }

func (t typed[T]) Do(ctx context.Context, c *mpi.Comm, call Call) error {
	send, recv, op := as[T](call.Send), as[T](call.Recv), mpi.Op[T](t)
	switch call.Collective {
	case Allreduce:
		return mpi.Allreduce(ctx, c, send, recv, op)
	case Reduce:
		return mpi.Reduce(ctx, c, send, recv, op, call.Root)
	case ReduceScatter:
		return mpi.ReduceScatter(ctx, c, send, recv, op)
	case ReduceScatterv:
		return mpi.ReduceScatterv(ctx, c, send, recv, call.Counts, op)
	case Scan:
		return mpi.Scan(ctx, c, send, recv, op)
	default:
		return mpi.Exscan(ctx, c, send, recv, op)
	}
}

func (t typed[T]) Start(c *mpi.Comm, call Call) mpi.Request {
	send, recv, op := as[T](call.Send), as[T](call.Recv), mpi.Op[T](t)
	switch call.Collective {
	case Allreduce:
		return mpi.Iallreduce(c, send, recv, op)
	case Reduce:
		return mpi.Ireduce(c, send, recv, op, call.Root)
	case ReduceScatter:
		return mpi.IreduceScatter(c, send, recv, op)
	case ReduceScatterv:
		return mpi.IreduceScatterv(c, send, recv, call.Counts, op)
	case Scan:
		return mpi.Iscan(c, send, recv, op)
	default:
		return mpi.Iexscan(c, send, recv, op)
	}
}

func sizeOf[T any]() int {
	var zero T
	return int(unsafe.Sizeof(zero))
}

// as returns the whole elements that b holds.
func as[T any](b []byte) []T {
	if len(b) < sizeOf[T]() {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/sizeOf[T]())
}

// load returns the element that b starts with.
func load[T any](b []byte) T { return *(*T)(unsafe.Pointer(&b[:sizeOf[T]()][0])) }

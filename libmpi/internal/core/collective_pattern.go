package core

import (
	"context"

	"github.com/railyard-mpi/railyard/mpi"
)

// A pattern is one of package mpi's collectives that do not reduce, in its blocking and nonblocking forms.
type pattern struct {
	do    func(context.Context, *collective) error
	start func(*collective) mpi.Request
}

var (
	barrierPattern = pattern{
		do:    func(ctx context.Context, x *collective) error { return x.on.Barrier(ctx) },
		start: func(x *collective) mpi.Request { return x.on.Ibarrier() },
	}
	bcastPattern = pattern{
		do:    func(ctx context.Context, x *collective) error { return mpi.Bcast(ctx, x.on, x.broadcast(), x.root) },
		start: func(x *collective) mpi.Request { return mpi.Ibcast(x.on, x.broadcast(), x.root) },
	}
	gatherPattern = pattern{
		do: func(ctx context.Context, x *collective) error {
			return mpi.Gather(ctx, x.on, x.send.whole(), x.recv.whole(), x.root)
		},
		start: func(x *collective) mpi.Request { return mpi.Igather(x.on, x.send.whole(), x.recv.whole(), x.root) },
	}
	gathervPattern = pattern{
		do: func(ctx context.Context, x *collective) error {
			return mpi.Gatherv(ctx, x.on, x.send.whole(), x.recv.blocks, x.root)
		},
		start: func(x *collective) mpi.Request { return mpi.Igatherv(x.on, x.send.whole(), x.recv.blocks, x.root) },
	}
	scatterPattern = pattern{
		do: func(ctx context.Context, x *collective) error {
			return mpi.Scatter(ctx, x.on, x.send.whole(), x.recv.whole(), x.root)
		},
		start: func(x *collective) mpi.Request { return mpi.Iscatter(x.on, x.send.whole(), x.recv.whole(), x.root) },
	}
	scattervPattern = pattern{
		do: func(ctx context.Context, x *collective) error {
			return mpi.Scatterv(ctx, x.on, x.send.blocks, x.recv.whole(), x.root)
		},
		start: func(x *collective) mpi.Request { return mpi.Iscatterv(x.on, x.send.blocks, x.recv.whole(), x.root) },
	}
	allgatherPattern = pattern{
		do: func(ctx context.Context, x *collective) error {
			return mpi.Allgather(ctx, x.on, x.send.whole(), x.recv.whole())
		},
		start: func(x *collective) mpi.Request { return mpi.Iallgather(x.on, x.send.whole(), x.recv.whole()) },
	}
	allgathervPattern = pattern{
		do: func(ctx context.Context, x *collective) error {
			return mpi.Allgatherv(ctx, x.on, x.send.whole(), x.recv.blocks)
		},
		start: func(x *collective) mpi.Request { return mpi.Iallgatherv(x.on, x.send.whole(), x.recv.blocks) },
	}
	alltoallPattern = pattern{
		do: func(ctx context.Context, x *collective) error {
			return mpi.Alltoall(ctx, x.on, x.send.whole(), x.recv.whole())
		},
		start: func(x *collective) mpi.Request { return mpi.Ialltoall(x.on, x.send.whole(), x.recv.whole()) },
	}
	alltoallvPattern = pattern{
		do: func(ctx context.Context, x *collective) error {
			return mpi.Alltoallv(ctx, x.on, x.send.blocks, x.recv.blocks)
		},
		start: func(x *collective) mpi.Request { return mpi.Ialltoallv(x.on, x.send.blocks, x.recv.blocks) },
	}
	neighborAlltoallvPattern = pattern{
		do: func(ctx context.Context, x *collective) error {
			return mpi.NeighborAlltoallv(ctx, x.on, x.send.blocks, x.recv.blocks)
		},
		start: func(x *collective) mpi.Request { return mpi.IneighborAlltoallv(x.on, x.send.blocks, x.recv.blocks) },
	}
	neighborAllgathervPattern = pattern{
		do: func(ctx context.Context, x *collective) error {
			return mpi.NeighborAllgatherv(ctx, x.on, x.send.whole(), x.recv.blocks)
		},
		start: func(x *collective) mpi.Request { return mpi.IneighborAllgatherv(x.on, x.send.whole(), x.recv.blocks) },
	}
)

// broadcast returns the one buffer of a broadcast.
func (x *collective) broadcast() []byte {
	if len(x.send.blocks) > 0 {
		return x.send.whole()
	}
	return x.recv.whole()
}

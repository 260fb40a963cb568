package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/memorytest"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// tooLong is a length of which shortOfMemory leaves room for no copy.
const tooLong = 256 << 20

// shortOfMemory runs two ranks in a process that has a buffer of tooLong bytes, which
// are never touched, and may take only so many more.
func shortOfMemory(t *testing.T, room int, fn func(ctx context.Context, c *mpi.Comm, buf []byte) error) {
	if !memorytest.Isolate(t) {
		return
	}
	buf := make([]byte, tooLong)
	memorytest.LimitAddresses(t, room)
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error { return fn(ctx, c, buf) })
}

func TestAMessageTooLongToAllocateIsDroppedWithAnError(t *testing.T) {
	shortOfMemory(t, tooLong*3/4, func(ctx context.Context, c *mpi.Comm, buf []byte) error {
		if c.Rank() == 0 {
			return errors.Join(mpi.Send(ctx, c, buf, 1, 7), mpi.Send(ctx, c, buf, 1, 7), mpi.Send(ctx, c, buf[:5], 1, 7))
		}
		_, status, err := mpi.RecvSlice[int32](ctx, c, mpi.AnySource, mpi.AnyTag)
		if !errors.Is(err, syscall.ENOMEM) || !errors.Is(err, mpi.ErrTruncated) || status != (mpi.Status{Source: 0, Tag: 7}) {
			return fmt.Errorf("RecvSlice gave %v and %w", status, err)
		}
		if err := failsWith(lastOf3(mpi.RecvValue[string](ctx, c, 0, 7)), syscall.ENOMEM); err != nil {
			return err
		}
		next, _, err := mpi.RecvSlice[byte](ctx, c, 0, 7)
		if len(next) != 5 {
			return fmt.Errorf("the next message has %d bytes", len(next))
		}
		return err
	})
}

func TestACopyTooLongToAllocateIsAnErrorAndSendsNothing(t *testing.T) {
	shortOfMemory(t, tooLong*3/4, func(ctx context.Context, c *mpi.Comm, buf []byte) error {
		peer, view := 1-c.Rank(), mpi.Strided(buf, 2, tooLong/2-1, tooLong/2)
		if err := c.Runtime().SetSendBuffer(tooLong + mpi.BsendOverhead); err != nil {
			return err
		}
		for name, err := range map[string]error{
			"Bsend":           mpi.Bsend(ctx, c, buf, peer, 0),
			"a second Bsend":  mpi.Bsend(ctx, c, buf, peer, 0),
			"SendrecvReplace": lastOf2(mpi.SendrecvReplace(ctx, c, buf, peer, 0, peer, 0)),
			"SendView":        mpi.SendView(ctx, c, view, peer, 0),
			"RecvView":        lastOf2(mpi.RecvView(ctx, c, view, peer, 0)),
			"SendValue":       mpi.SendValue(ctx, c, buf, peer, 0),
			"AllgatherValues": lastOf2(mpi.AllgatherValues(ctx, c, buf)),
			"Alloc":           lastOf2(mpi.Alloc[byte](c, tooLong)),
		} {
			if err := failsWith(err, syscall.ENOMEM); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return c.Barrier(ctx)
	})
}

// onlyOneRunsOut checks that rank 1 ran out of memory in a collective, which released rank 0.
func onlyOneRunsOut(ctx context.Context, c *mpi.Comm, err error) error {
	err = failsWith(err, []error{mpi.ErrRevoked, syscall.ENOMEM}[c.Rank()])
	return errors.Join(err, lastOf2(c.Agree(ctx, 0)))
}

func TestScratchTooLongToAllocateRevokes(t *testing.T) {
	shortOfMemory(t, tooLong*3/4, func(ctx context.Context, c *mpi.Comm, buf []byte) error {
		send, recv := [][]byte{nil, nil}, [][]byte{nil, nil}
		send[1-c.Rank()] = buf
		if c.Rank() == 1 {
			recv = send // in place, which takes a copy
		}
		return onlyOneRunsOut(ctx, c, mpi.Alltoallv(ctx, c, send, recv))
	})
}

func TestACollectedValueTooLongToAllocateRevokes(t *testing.T) {
	shortOfMemory(t, tooLong*7/4, func(ctx context.Context, c *mpi.Comm, buf []byte) error {
		return onlyOneRunsOut(ctx, c, lastOf2(mpi.BcastValue(ctx, c, buf, 0)))
	})
}

func TestAValueTooLargeToDecodeIsNotOfTheWrongType(t *testing.T) {
	if !memorytest.Isolate(t) {
		return
	}
	mpitest.Run(t, 1, func(ctx context.Context, c *mpi.Comm) error {
		// Each nil takes one byte on its way, and 24 as a slice.
		sent := make(chan error, 1)
		nils := make([]*int, tooLong/24)
		go func() { sent <- mpi.SendValue(ctx, c, nils, 0, 0) }()
		if _, err := mpi.Probe[byte](ctx, c, 0, 0); err != nil {
			return err
		}
		memorytest.LimitAddresses(t, tooLong*3/4)
		_, _, err := mpi.RecvValue[[][]int](ctx, c, 0, 0)
		if !errors.Is(err, syscall.ENOMEM) || errors.Is(err, mpi.ErrType) || !strings.Contains(err.Error(), "decoding") {
			return fmt.Errorf("RecvValue gave %w", err)
		}
		return <-sent
	})
}

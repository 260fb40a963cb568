package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
	"github.com/railyard-mpi/railyard/transports/self"
)

// memoryHooks let a test stand in for a rail's allocator, and see what it maps.
type memoryHooks struct {
	full   bool
	freed  func(buf []byte)
	mapped func(size int)
}

type hookedModule struct {
	btl.Module
	memoryHooks
}

type hookedMemory struct {
	btl.Memory
	memoryHooks
}

func (m hookedModule) Memory() btl.Memory { return hookedMemory{m.Module.Memory(), m.memoryHooks} }

func (m hookedModule) Map(rank int, key btl.Key) (btl.Mapping, error) {
	mapping, err := m.Module.Map(rank, key)
	if err == nil && m.mapped != nil {
		m.mapped(len(mapping.Bytes()))
	}
	return mapping, err
}

func (m hookedMemory) Alloc(size int) ([]byte, error) {
	if m.full {
		return nil, syscall.ENOMEM
	}
	return make([]byte, size, (size+63)&^63), nil
}

func (m hookedMemory) Free(buf []byte) error {
	m.freed(buf)
	return nil
}

// option has the ranks be goroutines on such a rail.
func (h memoryHooks) option() mpitest.Option {
	t := self.Group()
	open := t.Open
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := open(ctx, cfg)
		if err == nil {
			modules[0] = hookedModule{modules[0], h}
		}
		return modules, err
	}
	return mpitest.Options(mpi.WithEnv(nil), mpi.WithPlugin(t))
}

func TestAWindowIsMadeAlthoughTheRailHasNoMemoryLeft(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		memory := make([]int, 2)
		w, err := mpi.NewWindow(ctx, c, memory)
		if err != nil {
			return err
		}
		if err = errors.Join(raisePair(ctx, w), w.Free(ctx)); c.Rank() == 0 {
			expectEqual(t, memory, []int{2, 2})
		}
		return err
	}, memoryHooks{full: true}.option())
}

func TestSharedMemoryIsNotFreedUnderAnAccessThatRacesWithFree(t *testing.T) {
	t.Parallel()
	const length = 8 << 20
	var freed atomic.Bool
	hooks := memoryHooks{freed: func(buf []byte) {
		if len(buf) == length {
			freed.Store(true)
			expectEqual(t, buf[length-1], 1)
		}
	}}
	mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewSharedWindow[int8](ctx, c, []int{0, 0, length}[c.Rank()])
		if err != nil {
			return err
		}
		added := make(chan error, 1)
		if c.Rank() == 1 {
			go func() {
				added <- mpi.Accumulate(ctx, w, slices.Repeat([]int8{1}, length), w.Region(2), 0, mpi.AtomicSum)
			}()
		} else {
			close(added)
		}
		for first := []int8{0}; c.Rank() == 2 && first[0] == 0 && err == nil; runtime.Gosched() {
			err = mpi.AtomicGet(ctx, w, first, w.Region(2), 0)
		}
		return errors.Join(err, c.Barrier(ctx), w.Free(ctx), <-added)
	}, hooks.option())
	expectEqual(t, freed.Load(), true)
}

func TestSharedMemoryIsKeptIfAnotherRankMayHaveGotTheWindow(t *testing.T) {
	t.Parallel()
	const length = 12345
	impatient, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var freed atomic.Bool
	var lender atomic.Pointer[mpi.Runtime]
	awaitLender := func(op string) {
		for !strings.Contains(fmt.Sprint(lender.Load().Dump().Pending), op) {
			runtime.Gosched()
		}
	}
	hooks := memoryHooks{
		freed: func(buf []byte) { freed.CompareAndSwap(false, len(buf) == length) },
		mapped: func(size int) {
			if size == length { // rank 1 is held up until rank 0 has failed in the last step
				awaitLender("receive")
				giveUp()
				awaitLender("detach")
			}
		},
	}
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 0 {
			lender.Store(c.Runtime())
		}
		// Rank 0 fails, and rank 1 may or may not.
		_, _ = mpi.NewSharedWindow[byte]([]context.Context{impatient, ctx}[c.Rank()], c, length*c.Rank())
		return c.Barrier(ctx)
	}, hooks.option())
	expectEqual(t, freed.Load(), false)
}

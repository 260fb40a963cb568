package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
	"github.com/railyard-mpi/railyard/transports/self"
)

// A lagging network reports its first Put as failed, and delivers it when told to.
type lagging struct {
	deliver    atomic.Bool
	outcome    atomic.Error
	delivered  atomic.Bool
	registered atomic.Int64
}

func (n *lagging) transport() btl.Transport {
	t := self.Group()
	open := t.Open
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := open(ctx, cfg)
		for i, m := range modules {
			modules[i] = &laggingModule{Module: m, net: n}
		}
		return modules, err
	}
	return t
}

type laggingModule struct {
	btl.Module
	net  *lagging
	sink btl.Sink
	late func() error
}

type laggingSink struct {
	btl.Sink
	net *lagging
}

type laggingMemory struct {
	btl.Memory
	m *laggingModule
}

const lateToken = ^btl.Token(0)

func (m *laggingModule) Info() btl.Info {
	info := m.Module.Info()
	info.SharesMemory = false
	return info
}

func (m *laggingModule) Start(sink btl.Sink) {
	m.sink = sink
	m.Module.Start(laggingSink{sink, m.net})
}

func (m *laggingModule) Memory() btl.Memory { return laggingMemory{m.Module.Memory(), m} }

func (m *laggingModule) Poll() bool {
	if m.late != nil && m.net.deliver.Swap(false) {
		m.net.outcome.Store(m.late())
	}
	return m.Module.Poll()
}

func (s laggingSink) Done(token btl.Token, err error) {
	if token != lateToken {
		s.Sink.Done(token, err)
		return
	}
	s.net.outcome.Store(err)
	s.net.delivered.Store(true)
}

func (l laggingMemory) Register(buf []byte, access btl.Access) (btl.Key, error) {
	l.m.net.registered.Inc()
	return l.Memory.Register(buf, access)
}

func (l laggingMemory) Deregister(key btl.Key) {
	l.m.net.registered.Dec()
	l.Memory.Deregister(key)
}

func (l laggingMemory) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	if l.m.late != nil {
		return l.Memory.Put(rank, buf, key, offset, token)
	}
	inFlight := bytes.Clone(buf)
	l.m.late = func() error { return l.Memory.Put(rank, inFlight, key, offset, lateToken) }
	l.m.sink.Done(token, errors.New("the path was reset"))
	return nil
}

func TestAPutThatLandsLateCannotUndoALaterOne(t *testing.T) {
	t.Parallel()
	var net lagging
	mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow(ctx, c, make([]byte, 5))
		if err != nil {
			return err
		}
		// Rank 2 has a key too, which must go on working.
		target, got := w.Region(0), make([]byte, 5)
		if err := errors.Join(mpi.Get(ctx, w, got, target, 0), w.Fence(ctx)); err != nil {
			return err
		}
		if c.Rank() == 1 {
			if err := errors.Join(mpi.Put(ctx, w, []byte("first"), target, 0), mpi.Put(ctx, w, []byte("later"), target, 0)); err != nil {
				return err
			}
			for net.deliver.Store(true); !net.delivered.Load() && err == nil; {
				_, _, err = mpi.Iprobe[byte](c, 0, 0)
			}
		}
		if err := errors.Join(err, w.Fence(ctx), mpi.Get(ctx, w, got, target, 0)); err != nil || string(got) != "later" {
			return errors.Join(fmt.Errorf("the target holds %q", got), err)
		}
		if framed := c.Runtime().Dump().Stats.AccessesFramed; c.Rank() == 2 && framed > 0 {
			return errors.New("another origin's fence took this one's key")
		}
		return w.Free(ctx)
	}, mpitest.Options(mpi.WithEnv(nil), mpi.WithPlugin(net.transport())))
	if net.outcome.Load() == nil {
		t.Error("the first attempt landed")
	}
	if n := net.registered.Load(); n != 0 {
		t.Errorf("%d registrations were left", n)
	}
}

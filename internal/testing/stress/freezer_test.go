package stress

import (
	"context"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
)

// A freezer stops one rank as SIGSTOP would. The rank blocks in a call into a
// module, where it holds its engine's lock.
type freezer struct {
	rank   int
	thawed atomic.Pointer[chan struct{}] // nil unless the rank is frozen
	frames atomic.Int64                  // that it may still send before it stops
}

// freeze stops the rank once it has sent some more frames. That catches it just after an
// answer, such as one which asks for a message's chunks.
func (f *freezer) freeze(frames int) {
	f.frames.Store(int64(frames))
	thawed := make(chan struct{})
	f.thawed.Store(&thawed)
}

// thaw lets the rank go on, if it is frozen.
func (f *freezer) thaw() {
	thawed := f.thawed.Swap(nil)
	if thawed != nil {
		close(*thawed)
	}
}

func (f *freezer) wait() {
	if thawed := f.thawed.Load(); thawed != nil && f.frames.Load() <= 0 {
		<-*thawed
	}
}

// wrap returns a transport whose modules on the freezer's rank obey it.
func (f *freezer) wrap(t btl.Transport) btl.Transport {
	open := t.Open
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := open(ctx, cfg)
		if cfg.Rank == f.rank {
			for i, m := range modules {
				modules[i] = freezable{m, f}
			}
		}
		return modules, err
	}
	return t
}

type freezable struct {
	btl.Module
	freezer *freezer
}

func (m freezable) Poll() bool {
	m.freezer.wait()
	return m.Module.Poll()
}

func (m freezable) Send(rank int, f *btl.Frame) (btl.Result, error) {
	m.freezer.wait()
	m.freezer.frames.Dec()
	return m.Module.Send(rank, f)
}

package core

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/callback"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// The phases of a library, in their order.
const (
	fresh int32 = iota
	starting
	running
	finalized
)

func (l *Library) notRunning() error {
	if l.phase.Load() == finalized {
		return fault.New(abi.ERR_OTHER, "it was called after MPI_Finalize")
	}
	return fault.New(abi.ERR_OTHER, "it was called before MPI_Init")
}

// Init is MPI_Init.
func (l *Library) Init(_, _ abi.Addr) error { return l.start(abi.THREAD_SINGLE) }

// InitThread is MPI_Init_thread. Every level works as MPI_THREAD_MULTIPLE does.
func (l *Library) InitThread(_, _ abi.Addr, required int, provided abi.Int) error {
	switch required {
	case abi.THREAD_SINGLE, abi.THREAD_FUNNELED, abi.THREAD_SERIALIZED, abi.THREAD_MULTIPLE:
	default:
		return fault.New(abi.ERR_ARG, "%d is no level of thread support", required)
	}
	provided.Set(required)
	return l.start(required)
}

func (l *Library) start(threadLevel int) error {
	first := l.phase.CompareAndSwap(fresh, starting)
	if !first {
		return fault.New(abi.ERR_OTHER, "MPI can be initialized only once")
	}
	rt := mpi.InitOrExit(mpi.WithEnv(callback.Environ()))
	l.rt, l.threadLevel, l.mainThread = rt, threadLevel, syscall.Gettid()
	l.openComms()
	l.describeJob()
	l.phase.Store(running)
	return nil
}

// Finalize is MPI_Finalize.
func (l *Library) Finalize() error {
	if err := l.closeComms(); err != nil {
		return err
	}

	err := l.finishMessages()
	if err != nil && !errors.Is(err, mpi.ErrPeerFailed) {
		return err
	}
	l.phase.Store(finalized)
	err = l.rt.Close(l.ctx)
	if errors.Is(err, mpi.ErrUnfinished) && !errors.Is(err, mpi.ErrMismatch) {
		return nil
	}
	return err
}

// Abort is MPI_Abort.
func (l *Library) Abort(_ abi.Comm, code int) error {
	l.fatal(code, fmt.Errorf("MPI_Abort was called with the code %d", code))
	return nil
}

// fatal ends the job, and does not return.
func (l *Library) fatal(code int, cause error) {
	callback.Flush()
	l.report(cause)
	code = max(code&0xff, 1) // as exit would take it, but never for a success
	if l.phase.Load() == running {
		l.rt.World().Abort(code)
	}
	os.Exit(code)
}

// report prints what the program has no other way to learn.
func (l *Library) report(err error) {
	if l.phase.Load() == running {
		err = fmt.Errorf("rank %d: %w", l.rt.World().Rank(), err)
	}
	fmt.Fprintln(os.Stderr, "railyard:", err)
}

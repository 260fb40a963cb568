package core

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/handle"
	"github.com/railyard-mpi/railyard/mpi"
)

// messages is a library's state for point-to-point calls.
type messages struct {
	table *handle.Table[abi.Message, Message]
	// freedReceives counts the receives that are pending, and whose requests have been freed.
	freedReceives atomic.Int64

	mu sync.Mutex
	// attached has the buffers for buffered sends, by communicator. That of the process is under nil.
	attached map[*Comm]*attachedBuffer
}

func (ms *messages) init() {
	ms.table = handle.NewTable[abi.Message, Message](handle.Message)
	ms.attached = make(map[*Comm]*attachedBuffer)
}

// finishMessages is the part of MPI_Finalize that comes before the runtime is closed. It returns once
// every living rank has called it, since to probe a rank that has closed is an error.
//
// It need not wait for freed and buffered sends. One that an ordinary receive takes is over before its
// receiver comes here, and the runtime lingers for the rest. But the runtime withdraws a freed receive
// that has not met its message, so this sees to it that all such messages have arrived.
func (l *Library) finishMessages() error {
	const nothingExpected = 1
	l.dropBuffers()
	var own uint64
	if l.messages.freedReceives.Load() == 0 {
		own = nothingExpected
	}
	all, err := l.rt.World().Agree(l.ctx, own)
	if all == nothingExpected || err != nil && !errors.Is(err, mpi.ErrPeerFailed) {
		return err
	}
	return l.drain(own != nothingExpected)
}

// drain has every rank send an empty message to each that expects something. That arrives after all
// the sender's earlier messages.
func (l *Library) drain(expects bool) error {
	c, err := l.rt.World().Shrink(l.ctx)
	if err != nil {
		return err
	}
	expecting := make([]bool, c.Size())
	if err := mpi.Allgather(l.ctx, c, []bool{expects}, expecting); err != nil {
		return err
	}
	var marks []mpi.Request
	for rank, wanted := range expecting {
		if wanted {
			marks = append(marks, mpi.Isend[byte](c, nil, rank, 0))
		}
		if expects {
			marks = append(marks, mpi.Irecv[byte](c, nil, rank, 0))
		}
	}
	return mpi.WaitAll(l.ctx, marks...)
}

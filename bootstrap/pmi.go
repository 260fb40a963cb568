package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/pmi"
)

var pmiVariables = []string{pmi.FDVariable, pmi.RankVariable, pmi.SizeVariable}

// takenFD replaces the value of PMI_FD once the socket is in use. PMI has no
// way to tell its socket from another, and a child process may well have one of
// its own at that number.
const takenFD = "taken"

func joinPMI(ctx context.Context, e environment) (Bootstrap, error) {
	if err := e.needAll(pmiVariables...); err != nil {
		return nil, err
	}
	job, err := e.place(pmi.RankVariable, pmi.SizeVariable)
	if err != nil {
		return nil, err
	}
	socket, err := claimPMI(e)
	if err != nil {
		return nil, err
	}
	return openPMI(ctx, socket, job, machineIdentity())
}

func claimPMI(e environment) (*os.File, error) {
	if e.get(pmi.FDVariable) == takenFD {
		return nil, errTaken
	}
	fd, err := e.number(pmi.FDVariable, 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	if kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
		return nil, fmt.Errorf("%s=%d is not the launcher's socket: either a wrapper closed it, or %w", pmi.FDVariable, fd, errTaken)
	}
	if err := claim(fd); err != nil {
		return nil, err
	}
	// The lock keeps out a sibling that inherited the same socket, on systems
	// that can lock one.
	if err := unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); errors.Is(err, unix.EAGAIN) {
		return nil, errTaken
	}
	if os.Getenv(pmi.FDVariable) == strconv.Itoa(fd) {
		os.Setenv(pmi.FDVariable, takenFD)
	}
	return pollable(fd, "PMI socket")
}

func openPMI(ctx context.Context, conn pmi.Conn, job Job, machine []byte) (Bootstrap, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	client, err := pmi.Open(ctx, conn)
	if err != nil {
		return nil, err
	}
	return joinStore(ctx, client.Store(job.Rank), job, machine)
}

func joinPMIx(ctx context.Context, open pmi.Opener) (Bootstrap, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	store, rank, size, err := open(ctx)
	if err != nil {
		return nil, err
	}
	if size > MaxRanks || rank >= size {
		store.Close()
		return nil, fmt.Errorf("PMIx gives rank %d of %d: a job has from 1 to %d ranks, numbered from 0", rank, size, MaxRanks)
	}
	return joinStore(ctx, store, Job{Rank: rank, Size: size}, machineIdentity())
}

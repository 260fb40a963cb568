package bootstrap

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/pmi"
)

var pmiVariables = []string{pmi.FDVariable, pmi.RankVariable, pmi.SizeVariable}

// takenFD replaces the value of PMI_FD once the socket is in use. PMI has no
// way to tell its socket from another, and a child process may well have one of
// its own at that number.
const takenFD = "taken"

// maxJobValue bounds what rank 0 tells the others: a flag, then the secret.
const maxJobValue = 256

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
	s := pmiSource{client, job.Rank}
	value, err := s.agree(ctx, job.Size, machine)
	if err != nil {
		client.Close()
		return nil, fmt.Errorf("the job could not start: %w", err)
	}
	job.OneMachine, job.Secret = value[0] == 1, value[1:]
	return &ordered{job: job, source: s}, nil
}

// A pmiSource keeps cards in the launcher's key-value space.
type pmiSource struct {
	client *pmi.Client
	rank   int
}

func machineKey(rank int) string { return "railyard-host-" + strconv.Itoa(rank) }
func cardKey(rank int) string    { return "railyard-card-" + strconv.Itoa(rank) }

const jobKey = "railyard-job"

// agree returns what rank 0 has decided: 1 if all ranks are on one machine, else
// 0, and then the secret. Only rank 0 reads the others' identities, so the
// requests of the whole job are linear in its size.
func (s pmiSource) agree(ctx context.Context, size int, machine []byte) ([]byte, error) {
	if err := s.publish(ctx, machineKey(s.rank), machine); err != nil {
		return nil, err
	}
	if s.rank == 0 {
		together := byte(1)
		for rank := 1; rank < size && together == 1; rank++ {
			other, err := s.client.Get(ctx, machineKey(rank), sha256.Size)
			if err != nil {
				return nil, err
			}
			if !bytes.Equal(other, machine) {
				together = 0
			}
		}
		value := append([]byte{together}, control.NewSecret()...)
		return value, s.publish(ctx, jobKey, value)
	}
	if err := s.client.Barrier(ctx); err != nil {
		return nil, err
	}
	value, err := s.client.Get(ctx, jobKey, maxJobValue)
	if err == nil && len(value) < 2 {
		err = errors.New("rank 0 published no secret")
	}
	return value, err
}

func (s pmiSource) publish(ctx context.Context, key string, value []byte) error {
	if err := s.client.Put(ctx, key, value); err != nil {
		return err
	}
	return s.client.Barrier(ctx)
}

func (s pmiSource) exchange(ctx context.Context, card []byte) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	return s.publish(ctx, cardKey(s.rank), card)
}

func (s pmiSource) card(ctx context.Context, rank int) ([]byte, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	return s.client.Get(ctx, cardKey(rank), MaxCard)
}

func (s pmiSource) abort(code int, _ string) error { return s.client.Abort(code) }

func (s pmiSource) leave(ctx context.Context) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	return s.client.Finalize(ctx)
}

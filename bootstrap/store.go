package bootstrap

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
)

// The keys under which a rank publishes.
const (
	machineKey = "railyard-host"
	jobKey     = "railyard-job"
	cardKey    = "railyard-card"
)

// maxJobValue bounds what rank 0 tells the others: a flag, then the secret.
const maxJobValue = 256

// outputTimeout bounds the time for which unread output holds up an abort.
const outputTimeout = 5 * time.Second

// A storeSource keeps cards in a launcher's key-value store.
type storeSource struct {
	store pmi.Store
	rank  int
}

// joinStore takes over store, also if it fails.
func joinStore(ctx context.Context, store pmi.Store, job Job, machine []byte) (Bootstrap, error) {
	s := storeSource{store, job.Rank}
	value, err := s.agree(ctx, job.Size, machine)
	if err != nil {
		store.Close()
		return nil, fmt.Errorf("the job could not start: %w", err)
	}
	job.OneMachine, job.Secret, job.Piecemeal = value[0] == 1, value[1:], true
	return &ordered{job: job, source: s}, nil
}

// agree returns what rank 0 has decided: 1 if all ranks are on one machine, else
// 0, and then the secret. Only rank 0 reads the others' identities, so the
// requests of the whole job are linear in its size.
func (s storeSource) agree(ctx context.Context, size int, machine []byte) ([]byte, error) {
	if err := s.publish(ctx, machineKey, machine); err != nil {
		return nil, err
	}
	if s.rank == 0 {
		together := byte(1)
		for rank := 1; rank < size && together == 1; rank++ {
			other, err := s.store.Get(ctx, rank, machineKey, sha256.Size)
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
	if err := s.store.Barrier(ctx); err != nil {
		return nil, err
	}
	value, err := s.store.Get(ctx, 0, jobKey, maxJobValue)
	if err == nil && len(value) < 2 {
		err = errors.New("rank 0 published no secret")
	}
	return value, err
}

func (s storeSource) publish(ctx context.Context, key string, value []byte) error {
	if err := s.store.Put(ctx, key, value); err != nil {
		return err
	}
	return s.store.Barrier(ctx)
}

func (s storeSource) exchange(ctx context.Context, card []byte) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	return s.publish(ctx, cardKey, card)
}

func (s storeSource) card(ctx context.Context, rank int) ([]byte, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	return s.store.Get(ctx, rank, cardKey, MaxCard)
}

// abort first lets the launcher take what this process has printed, which
// usually says why. Hydra ends the job at once, and drops what it has not read.
func (s storeSource) abort(code int, reason string) error {
	ctx, cancel := context.WithTimeout(context.Background(), outputTimeout)
	defer cancel()
	awaitRead(ctx, unix.Stderr)
	awaitRead(ctx, unix.Stdout)
	return s.store.Abort(code, control.Reason(reason))
}

func (s storeSource) leave(ctx context.Context) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	return s.store.Finalize(ctx)
}

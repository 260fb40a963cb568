package ckpt_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

type logFunc func(line string)

func (f logFunc) Write(line []byte) (int, error) {
	f(string(line))
	return len(line), nil
}

// The first job stands for a lost machine, whose lock the file server has yet to take back.
func TestARestartedJobWaitsForTheLock(t *testing.T) {
	cfg, waits, ended := fresh(t), make(chan struct{}), make(chan error, 1)
	log := logFunc(func(line string) {
		if strings.Contains(line, "waiting for the checkpoints' lock") {
			close(waits)
		}
	})
	runJob(t, cfg, 1, func(*rank) {
		go func() {
			ended <- mpi.RunLocal(t.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
				m, err := ckpt.Open(ctx, world, cfg)
				if err != nil {
					return err
				}
				return m.Close(ctx)
			}, mpi.WithEnv([]string{"RAILYARD_LAUNCHER_RESTARTS=1"}), mpi.WithLogger(slog.New(slog.NewTextHandler(log, nil))))
		}()
		select {
		case <-waits:
		case err := <-ended:
			t.Errorf("it has not waited: %v", err)
			close(ended)
		}
	})
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/mpi"
)

func ExampleRuntime_Subscribe() {
	subscribed := make(chan struct{})
	err := mpi.RunLocal(context.Background(), 2, func(_ context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			<-subscribed
			return errors.New("out of luck")
		}
		events, stop := world.Runtime().Subscribe()
		defer stop()
		close(subscribed)
		for e := range events {
			if e.Kind == bml.PeerFailed {
				fmt.Println(e.Kind, e.Peer)
				break
			}
		}
		return nil
	}, mpi.WithRecovery(mpi.RecoverContinue), mpi.WithLogLevel(slog.LevelError))
	fmt.Println("the job failed:", err != nil)
	// Output:
	// peer failed 1
	// the job failed: true
}

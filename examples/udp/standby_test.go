package udp_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// pingPong passes a message back and forth for as long as rank 0's more says so. It returns how many
// frames rank 0 has sent.
func pingPong(tb testing.TB, size int, more func() bool, transports ...string) (frames uint64) {
	const going, over = 0, 1
	err := mpi.RunLocal(tb.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
		buf := make([]byte, size)
		for world.Rank() == 1 {
			if status, err := mpi.Recv(ctx, world, buf, 0, mpi.AnyTag); err != nil || status.Tag == over {
				return err
			}
			if err := mpi.Send(ctx, world, buf, 0, going); err != nil {
				return err
			}
		}
		for more() {
			if _, err := mpi.SendrecvReplace(ctx, world, buf, 1, going, 1, going); err != nil {
				return err
			}
		}
		for _, path := range world.Runtime().Paths(1) {
			frames += path.FramesSent
		}
		return mpi.Send(ctx, world, buf[:0], 1, over)
	}, mpi.WithEnv(nil), mpi.WithTransports(transports...))
	if err != nil {
		tb.Fatal(err)
	}
	return frames
}

func TestAsAStandbyUDPDoesNotShortenTheFramesOfTCP(t *testing.T) {
	const size = 4 << 20 // some 3,000 datagrams
	rounds := 0
	if frames := pingPong(t, size, func() bool { rounds++; return rounds == 1 }, "tcp", "udp"); frames > 500 {
		t.Errorf("a message took %d frames", frames)
	}
}

func BenchmarkStandby(b *testing.B) {
	for _, size := range []int{48 << 10, 4 << 20} {
		for _, transports := range [][]string{{"tcp"}, {"tcp", "udp"}} {
			b.Run(fmt.Sprint(size, transports), func(b *testing.B) { pingPong(b, size, b.Loop, transports...) })
		}
	}
}

package ofi

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

// A sabotage strikes once, when a third of a transfer has moved.
type sabotage struct {
	strike         func(*module)
	struck, silent atomic.Bool
}

type sabotaged struct {
	*module
	*sabotage
}

func (s sabotaged) Arm() bool { return !s.silent.Load() && s.module.Arm() }

func (s sabotaged) Poll() bool {
	if s.silent.Load() {
		return false
	}
	worked := s.module.Poll()
	for _, p := range s.paths {
		if p == nil {
			continue
		}
		staged := p.transfers.waiting.len() > 0 && s.counts.staged > 8<<20
		direct := p.direct.posted.len() > 0 && p.direct.posted.posted[0].Use.start > 8<<20
		if (staged || direct) && !s.struck.Swap(true) {
			s.strike(s.module)
		}
	}
	return worked
}

func TestALargeTransferMovesToTCPWhenTheRailBreaks(t *testing.T) {
	needLibrary(t)
	const size = 24 << 20
	message := railtest.Pattern(1, size)
	for _, name := range []string{"connection cut", "gone silent", "endpoint failed"} {
		t.Run(name, func(t *testing.T) {
			board, s := new(switchboard), new(sabotage)
			s.strike = func(m *module) {
				switch name {
				case "connection cut":
					if err := board.cut(); err != nil {
						t.Error(err)
					}
				case "gone silent":
					s.silent.Store(true)
				default:
					m.completed(&fabric.Completion{Err: &fabric.Error{Code: fabric.Overrun}})
				}
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			// On a busy machine the rail may be found slow, and left, before the
			// moment comes. The transfer is then repeated.
			err := mpi.RunLocal(ctx, 2, func(ctx context.Context, c *mpi.Comm) error {
				for again := true; again; again = !s.struck.Load() {
					if err := transferOnce(ctx, c, message); err != nil {
						return err
					}
				}
				// A cut that loses no message leaves the path open, and the provider dials again.
				if name == "connection cut" {
					return nil
				}
				for _, p := range c.Runtime().Paths(1 - c.Rank()) {
					if c.Rank() == 1 || strings.HasPrefix(p.Rail, "tcp") && p.BytesSent > 0 {
						return nil
					}
				}
				return fmt.Errorf("tcp carried none of it: %+v", c.Runtime().Paths(1))
			},
				mpi.WithEnv(nil), mpi.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil))), mpi.WithTransports("ofi", "tcp"),
				mpi.WithPlugin(board.transport(func(m *module) btl.Module { return sabotaged{m, s} })),
				mpi.WithTransportSetting("ofi", providerSetting, "tcp"), mpi.WithTransportSetting("ofi", librarySetting, library()))
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func transferOnce(ctx context.Context, c *mpi.Comm, message []byte) error {
	if c.Rank() == 0 {
		if err := mpi.Send(ctx, c, message, 1, 0); err != nil {
			return err
		}
		_, err := mpi.Recv(ctx, c, []byte{}, 1, 0)
		return err
	}
	got := make([]byte, len(message))
	if _, err := mpi.Recv(ctx, c, got, 0, 0); err != nil {
		return err
	}
	if !bytes.Equal(got, message) {
		return fmt.Errorf("the %d bytes changed on their way", len(got))
	}
	return mpi.Send(ctx, c, []byte{}, 0, 0)
}

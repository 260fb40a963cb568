package wrap_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/wrap"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/faulty"
	"github.com/railyard-mpi/railyard/transports/self"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// exchange has two ranks send each other messages for each protocol, of which some can be halved.
func exchange(ctx context.Context, transport btl.Transport, opts ...mpi.Option) error {
	return mpi.RunLocal(ctx, 2, func(ctx context.Context, c *mpi.Comm) error {
		for _, size := range []int{0, 16, 4 << 10, 300 << 10} {
			for _, word := range []string{"ab", "abc", "abcdefg"} {
				want, got := bytes.Repeat([]byte(word), size)[:size], make([]byte, size)
				send := mpi.Isend(c, want, 1-c.Rank(), 0)
				_, err := mpi.Recv(ctx, c, got, 1-c.Rank(), 0)
				if err := errors.Join(err, mpi.WaitAll(ctx, send)); err != nil {
					return err
				}
				if !bytes.Equal(got, want) {
					return fmt.Errorf("a message of %d bytes has changed", size)
				}
			}
		}
		return nil
	}, append(opts, mpi.WithPlugin(transport), mpi.WithTransports(transport.Name))...)
}

// fullHeader puts two wrappers around a transport, which take all the spare bytes.
func fullHeader(inner btl.Transport, hooks wrap.Hooks) btl.Transport {
	return wrap.Transport(wrap.Transport(inner, wrapper("half", 1, hooks)), wrapper("pad", btl.SpareHeader-1, wrap.Hooks{}))
}

func TestAJobSurvivesDamageToTheWrappersOwnBytes(t *testing.T) {
	damaging := faulty.Wrap(tcp.Transport(), faulty.Plan{Corrupt: 0.1, Dup: 0.05, Reorder: 0.05, Seed: 1})
	if err := exchange(t.Context(), fullHeader(damaging, halving), mpi.WithChunkSize(4<<10)); err != nil {
		t.Fatal(err)
	}
}

// failing is halving, but for the nth frame that arrives at either rank.
func failing(n int32, arrived *atomic.Int32) wrap.Hooks {
	hooks := halving
	hooks.Decode = func(from int, own, payload []byte, out *wrap.Buffer) (bool, error) {
		count := arrived.Add(1)
		if count == n {
			return false, errors.New("the hook has a bug")
		}
		return halving.Decode(from, own, payload, out)
	}
	return hooks
}

func promisingIntact(inner btl.Transport) btl.Transport {
	return wrap.Transport(inner, wrap.Wrapper{Name: "intact", Open: func(_ *btl.Config, info *btl.Info) (wrap.Hooks, error) {
		info.Intact = true
		return wrap.Hooks{}, nil
	}})
}

func TestAFrameThatIsWithheldOnASoundRailIsSentAgain(t *testing.T) {
	var arrived atomic.Int32
	if err := exchange(t.Context(), fullHeader(promisingIntact(tcp.Transport()), failing(5, &arrived))); err != nil || arrived.Load() < 5 {
		t.Fatalf("got %v after %d frames", err, arrived.Load())
	}
}

func TestAFrameThatIsWithheldOnADurableRailEndsTheJobWithTheReason(t *testing.T) {
	var arrived atomic.Int32
	var log strings.Builder
	err := exchange(t.Context(), fullHeader(self.Group(), failing(5, &arrived)),
		mpi.WithPeerTimeout(time.Second), mpi.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	if err == nil || !strings.Contains(log.String(), "the hook has a bug") {
		t.Fatalf("got %v, and the log:\n%s", err, &log)
	}
}

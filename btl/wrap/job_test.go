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
	}, append([]mpi.Option{mpi.WithPlugin(transport), mpi.WithTransports(transport.Name)}, opts...)...)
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

// failingOnce is halving, but for the first halved payload that arrives at either rank.
func failingOnce(failed *atomic.Bool) wrap.Hooks {
	hooks := halving
	hooks.Decode = func(from int, own, payload []byte, out *wrap.Buffer) (bool, error) {
		if own[0] == '2' && !failed.Load() {
			failed.Store(true)
			return false, errors.New("the hook has a bug")
		}
		return halving.Decode(from, own, payload, out)
	}
	return hooks
}

func TestAFrameThatCannotBeDecodedIsSentAgain(t *testing.T) {
	for name, inner := range map[string]btl.Transport{
		"durable":     self.Group(),
		"sound":       tcp.Transport(),
		"best effort": faulty.Wrap(self.Group(), faulty.Plan{}),
	} {
		t.Run(name, func(t *testing.T) {
			var failed atomic.Bool
			var log strings.Builder
			err := exchange(t.Context(), fullHeader(inner, failingOnce(&failed)),
				mpi.WithChecksum(mpi.ChecksumNever), mpi.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
			if err != nil || !strings.Contains(log.String(), "the hook has a bug") {
				t.Fatalf("got %v, and the log:\n%s", err, &log)
			}
		})
	}
}

func TestAJobLeavesARailOnWhichNothingCanBeDecoded(t *testing.T) {
	hooks := wrap.Hooks{Decode: func(int, []byte, []byte, *wrap.Buffer) (bool, error) {
		return false, errors.New("the hook has a bug")
	}}
	deaf := wrap.Transport(self.Group(), wrapper("deaf", 0, hooks))
	err := exchange(t.Context(), deaf, mpi.WithTransports(deaf.Name, "tcp"), mpi.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
}

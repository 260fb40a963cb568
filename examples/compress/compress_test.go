package compress_test

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/wrap"
	"github.com/railyard-mpi/railyard/examples/compress"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/faulty"
	"github.com/railyard-mpi/railyard/transports/self"
	"github.com/railyard-mpi/railyard/transports/shm"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

const size = 4 << 20

// A tally counts the payload bytes that pass through a wrapper.
type tally struct{ sent, placed atomic.Int64 }

func (c *tally) around(inner btl.Transport) btl.Transport {
	return wrap.Transport(inner, wrap.Wrapper{Name: "count", Open: func(*btl.Config, *btl.Info) (wrap.Hooks, error) {
		return wrap.Hooks{
			Sent:   func(_ int, _ []byte, size int) { c.sent.Add(int64(size)) },
			Placed: func(_ int, _ []byte, size int) { c.placed.Add(int64(size)) },
		}, nil
	}})
}

// move sends a message from rank 0 to rank 1, and returns the receiver's counters. With shared,
// the message lies in memory from mpi.Alloc.
func move(ctx context.Context, transport btl.Transport, message []byte, shared bool, opts ...mpi.Option) (stats mpi.Stats, err error) {
	err = mpi.RunLocal(ctx, 2, func(ctx context.Context, c *mpi.Comm) (err error) {
		buf := make([]byte, len(message))
		if shared {
			if buf, err = mpi.Alloc[byte](c, len(message)); err != nil {
				return err
			}
		}
		if c.Rank() == 0 {
			copy(buf, message)
			return mpi.Ssend(ctx, c, buf, 1, 0)
		}
		_, err = mpi.Recv(ctx, c, buf, 0, 0)
		stats = c.Runtime().Stats()
		if err == nil && !bytes.Equal(buf, message) {
			err = errors.New("the message has changed")
		}
		return err
	}, append(opts, mpi.WithPlugin(transport), mpi.WithTransports(transport.Name))...)
	return stats, err
}

func noise() []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}

func TestTextTravelsInAFractionOfItsBytes(t *testing.T) {
	var below tally
	_, err := move(t.Context(), compress.Wrap(below.around(tcp.Transport())), bytes.Repeat([]byte("railyard"), size/8), false)
	if sent := below.sent.Load(); err != nil || sent == 0 || sent > size/20 {
		t.Errorf("%d bytes were sent for %d: %v", sent, size, err)
	}
}

// The conformance suite's payloads do not compress, so this covers those that do.
func TestCompressedFramesThatAreDamagedOnTheWayAreSentAgain(t *testing.T) {
	message := noise()[:size/4]
	for i := range message {
		message[i] &= 0xf
	}
	damaging := faulty.Wrap(tcp.Transport(), faulty.Plan{Corrupt: 0.2, Seed: 1})
	stats, err := move(t.Context(), compress.Wrap(damaging), message, false, mpi.WithChunkSize(4<<10))
	if err != nil || stats.FramesCorrupt == 0 {
		t.Errorf("%d frames were damaged: %v", stats.FramesCorrupt, err)
	}
}

func TestWhatDoesNotShrinkIsStillPlaced(t *testing.T) {
	needsLinux(t)
	var above tally
	_, err := move(t.Context(), above.around(compress.Wrap(tcp.Transport())), noise(), false)
	if placed := above.placed.Load(); err != nil || placed < size/2 {
		t.Errorf("%d bytes of %d were placed: %v", placed, size, err)
	}
}

func TestRemoteMemoryIsStillUsed(t *testing.T) {
	needsLinux(t)
	var above tally
	stats, err := move(t.Context(), above.around(compress.Wrap(shm.Transport())), noise(), true)
	if sent := above.sent.Load(); err != nil || stats.RemoteReads != 1 || sent > 1<<10 {
		t.Errorf("there were %d remote reads, and %d bytes went in frames: %v", stats.RemoteReads, sent, err)
	}
}

func TestAPayloadThatExpandsBeyondTheLimitIsRefused(t *testing.T) {
	var bomb bytes.Buffer
	w, _ := flate.NewWriter(&bomb, flate.BestSpeed) // the level is valid
	_, _ = w.Write(make([]byte, btl.MaxPayloadLimit+1))
	_ = w.Close() // a bytes.Buffer takes everything
	// Below the compressor, this puts the bomb in the place of whatever that has compressed.
	swap := wrap.Wrapper{Name: "swap", Open: func(*btl.Config, *btl.Info) (wrap.Hooks, error) {
		return wrap.Hooks{Encode: func(_ int, _, payload []byte, out *wrap.Buffer) bool {
			_, _ = out.Write(bomb.Bytes())
			return len(payload) > 0
		}}, nil
	}}
	var log strings.Builder
	_, err := move(t.Context(), compress.Wrap(wrap.Transport(self.Group(), swap)), make([]byte, 2<<10), false,
		mpi.WithPeerTimeout(time.Second), mpi.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	if err == nil || !strings.Contains(log.String(), "the payload is longer than") {
		t.Errorf("got %v, and the log:\n%s", err, &log)
	}
}

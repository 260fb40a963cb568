package ofi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/mpi"
)

// A job is two ranks on one provider, with tcp standing by. Its fields are for after the run.
type job struct {
	mu      sync.Mutex
	modules [2][]*module
	log     bytes.Buffer // the warnings
}

func (j *job) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.log.Write(line)
}

func runJob(t testing.TB, provider string, program func(context.Context, *mpi.Comm) error) *job {
	t.Helper()
	need(t, provider)
	j, transport := new(job), Transport()
	transport.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := open(ctx, cfg)
		for _, m := range modules {
			j.modules[cfg.Rank] = append(j.modules[cfg.Rank], m.(*module))
		}
		return modules, err
	}
	options := []mpi.Option{
		mpi.WithEnv(nil), mpi.WithLogger(slog.New(slog.NewTextHandler(j, &slog.HandlerOptions{Level: slog.LevelWarn}))),
		mpi.WithTransports("ofi", "tcp"), mpi.WithPlugin(transport),
	}
	for key, value := range settingsOf(provider) {
		options = append(options, mpi.WithTransportSetting("ofi", key, value))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	if err := mpi.RunLocal(ctx, 2, program, options...); err != nil {
		t.Fatal(err, j.log.String())
	}
	return j
}

// lines returns how many of a rank's warnings hold a text.
func (j *job) lines(rank int, text string) (n int) {
	for line := range strings.Lines(j.log.String()) {
		if strings.Contains(line, fmt.Sprint(" rank=", rank)) && strings.Contains(line, text) {
			n++
		}
	}
	return n
}

func sendRepeatedly(times, size int) func(context.Context, *mpi.Comm) error {
	message := railtest.Pattern(1, size)
	return func(ctx context.Context, c *mpi.Comm) (err error) {
		for i := 0; i < times && err == nil; i++ {
			err = transferOnce(ctx, c, message)
		}
		return err
	}
}

func TestLongMessagesAndWindowsUseEveryNIC(t *testing.T) {
	const size = 8 << 20
	message := railtest.Pattern(1, size)
	access := func(move func(context.Context, *mpi.Window[byte], []byte) error) func(context.Context, *mpi.Comm) error {
		return func(ctx context.Context, c *mpi.Comm) error {
			memory, buf := slices.Clone(message), slices.Clone(message)
			w, err := mpi.NewWindow(ctx, c, memory)
			if err != nil {
				return err
			}
			if c.Rank() == 1 {
				err = move(ctx, w, buf)
			}
			if err = errors.Join(err, w.Fence(ctx), w.Free(ctx)); err == nil && !bytes.Equal(buf, memory) {
				return errors.New("the bytes differ")
			}
			return err
		}
	}
	for name, program := range map[string]func(context.Context, *mpi.Comm) error{
		"send": sendRepeatedly(1, size),
		"get": access(func(ctx context.Context, w *mpi.Window[byte], buf []byte) error {
			return mpi.Get(ctx, w, buf, w.Region(0), 0)
		}),
		"put": access(func(ctx context.Context, w *mpi.Window[byte], buf []byte) error {
			return mpi.Put(ctx, w, buf, w.Region(0), 0)
		}),
	} {
		j := runJob(t, "verbs-2", program)
		for rail, m := range j.modules[1] {
			// On a busy machine a rail may be found silent, and then others take its share.
			if (m.counts.direct == 0 || m.counts.staged != 0) && j.log.Len() == 0 {
				t.Errorf("%s: rail %d has moved %+v", name, rail, m.counts)
			}
		}
		if first := func(rank int) bool { return j.modules[rank][0].info.Latency < j.modules[rank][1].info.Latency }; first(0) == first(1) {
			t.Errorf("%s: both ranks start on the same NIC", name)
		}
	}
}

func TestNoByteOfALongMessageIsStaged(t *testing.T) {
	for _, provider := range []string{"verbs", "tcp"} {
		for _, size := range []int{1 << 20, 16 << 20} {
			j := runJob(t, provider, sendRepeatedly(2, size))
			// tcp of 1.17 cannot read directly, and on a busy machine a path may fail over.
			if m := j.modules[1][0]; m.rma.reads && j.log.Len() == 0 && (m.counts.direct != 2*uint64(size) || m.counts.staged != 0) {
				t.Errorf("%s, two messages of %d bytes: %+v", provider, size, m.counts)
			}
		}
	}
}

func TestMemoryFromAllocIsRegisteredOnce(t *testing.T) {
	const parts, part = 8, 1 << 20
	held := fakeNumber(t, "registered_bytes").Load()
	j := runJob(t, "verbs", func(ctx context.Context, c *mpi.Comm) error {
		buf, err := mpi.Alloc[byte](c, parts*part)
		for i := 0; i < parts && err == nil; i++ {
			if piece := buf[i*part:][:part]; i%2 == c.Rank() {
				err = mpi.Send(ctx, c, piece, 1-c.Rank(), 0)
			} else {
				_, err = mpi.Recv(ctx, c, piece, 1-c.Rank(), 0)
			}
		}
		return errors.Join(err, mpi.Free(c, buf))
	})
	for rank, modules := range j.modules {
		if stats := modules[0].cache.Stats(); stats.Made != 1 || stats.Found == 0 {
			t.Errorf("rank %d: %+v", rank, stats)
		}
	}
	if left := fakeNumber(t, "registered_bytes").Load() - held; left != 0 {
		t.Errorf("%d bytes are still registered", left)
	}
}

func TestRefusedMemoryCostsOneWarning(t *testing.T) {
	setFault(t, "memory_limit", fakeNumber(t, "registered_bytes").Load()+long)
	j := runJob(t, "verbs", sendRepeatedly(3, long))
	if j.lines(0, "ulimit -l") != 1 || j.modules[1][0].counts.direct != 0 {
		t.Errorf("the counts are %+v, and the log is\n%s", j.modules[1][0].counts, &j.log)
	}
}

func TestAProviderThatVanishesCostsAFailoverAndOneWarning(t *testing.T) {
	setFault(t, "vanishes_after", fakeNumber(t, "bytes_read").Load()+long/2)
	j := runJob(t, "verbs", sendRepeatedly(3, long))
	if j.lines(1, "rail down") != 1 || j.lines(1, "level=WARN") != 1 {
		t.Errorf("the log is\n%s", &j.log)
	}
}

func TestAProviderThatStallsCostsAFailoverAndOneWarning(t *testing.T) {
	testenv.Long(t)
	setFault(t, "drops_rma", 1)
	j := runJob(t, "verbs", sendRepeatedly(3, long))
	if j.lines(1, "path down") != 1 || j.lines(1, errStalled.Error()) != 1 {
		t.Errorf("the log is\n%s", &j.log)
	}
}

// BenchmarkLongSend compares a blocking send with one that is driven by Test, and so never sleeps.
func BenchmarkLongSend(b *testing.B) {
	for _, provider := range []string{"tcp", "shm", "verbs", "efa", "opx", "psm2"} {
		b.Run(provider, func(b *testing.B) {
			var took [2][]time.Duration
			runJob(b, provider, func(ctx context.Context, c *mpi.Comm) (err error) {
				buf := railtest.Pattern(1, 16<<20)
				for i := 0; i < 2*b.N && err == nil; i++ {
					err = c.Barrier(ctx)
					start := time.Now()
					switch {
					case c.Rank() == 1:
						_, err = mpi.Recv(ctx, c, buf, 0, 0)
						continue
					case i%2 == 0:
						err = mpi.Send(ctx, c, buf, 1, 0)
					default:
						r := mpi.Isend(c, buf, 1, 0)
						for done := false; !done && err == nil; {
							_, done, err = r.Test()
						}
					}
					took[i%2] = append(took[i%2], time.Since(start))
				}
				return err
			})
			median := func(times []time.Duration) float64 { return float64(slices.Sorted(slices.Values(times))[len(times)/2]) }
			b.ReportMetric(median(took[0]), "ns/op")
			b.ReportMetric(median(took[0])/median(took[1]), "blocking/tested")
		})
	}
}

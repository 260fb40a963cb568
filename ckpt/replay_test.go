package ckpt_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// ending runs two simulated ranks under replay, and fails unless they fall back for a
// reason that has the given text, or, if that is "", finish.
func ending(t *testing.T, reason string, program func(context.Context, *sim.Rank, ckpt.Config), options ...mpi.Option) {
	t.Helper()
	root := memoryDir(t)
	sim.Seeds(t, 5, func(seed uint64) error {
		cfg := ckpt.Config{Dir: filepath.Join(root, fmt.Sprint(seed))}
		result, err := sim.Run(sim.Config{Seed: seed, Ranks: 2, Calm: true, Replay: true, Options: options}, func(ctx context.Context, r *sim.Rank) error {
			program(ctx, r, cfg)
			return nil
		})
		if err == nil && (len(result.Killed) == 0 || !strings.Contains(result.FellBack, reason) || reason == "" && result.FellBack != "") {
			err = fmt.Errorf("after the deaths %v it fell back with %q, want %q", result.Killed, result.FellBack, reason)
		}
		return err
	})
}

// dieOnce kills rank 1's first incarnation, when rank 0 has all that it sent.
func dieOnce(r *sim.Rank) {
	if r.Number() == 1 && r.Incarnation() == 0 {
		r.Sleep(time.Second)
		r.Kill(0, sim.WithProof)
	}
}

func TestReplacementThatSendsSomethingElseIsFoundOut(t *testing.T) {
	t.Parallel()
	const count = 2000
	for name, test := range map[string]struct {
		reason string
		send   func(i int) (word, tag int, skip bool) // in the second incarnation
	}{
		"nothing else":      {"", func(i int) (int, int, bool) { return i, 0, false }},
		"the first message": {"the checksum differs", func(i int) (int, int, bool) { return max(i, 1), 0, false }},
		"a middle one":      {"at or before message 1008 to rank 0", func(i int) (int, int, bool) { return i + btoi(i == 1001), 0, false }},
		"the last":          {"at or before message 2000 to rank 0", func(i int) (int, int, bool) { return i + btoi(i == count-1), 0, false }},
		"another tag":       {"the checksum differs", func(i int) (int, int, bool) { return i, btoi(i == 7), false }},
		"one too few":       {"only 1999 of the 2000 messages", func(i int) (int, int, bool) { return i, 0, i == count-1 }},
	} {
		t.Run(name, func(t *testing.T) {
			ending(t, test.reason, func(ctx context.Context, r *sim.Rank, _ ckpt.Config) {
				for i := range count {
					words, tag, skip := []int{i}, 0, false
					if r.Incarnation() > 0 {
						words[0], tag, skip = test.send(i)
					}
					if r.Number() == 0 {
						get(mpi.Recv(ctx, r.World, words, 1, 0))
						equal("the message", i, words[0])
					} else if !skip {
						must(mpi.Send(ctx, r.World, words, 0, tag))
					}
				}
				dieOnce(r)
			})
		})
	}
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func TestReplacementThatWaitsForSomethingElseIsGivenUp(t *testing.T) {
	t.Parallel()
	ending(t, "where its first incarnation went on: receive from rank 0, tag 1", func(ctx context.Context, r *sim.Rank, _ ckpt.Config) {
		peer := 1 - r.Number()
		get(mpi.Recv(ctx, r.World, []int{}, []int{mpi.ProcNull, peer}[r.Incarnation()], 1))
		get(mpi.Sendrecv(ctx, r.World, []int{1}, peer, 0, []int{0}, peer, 0))
		dieOnce(r)
	})
}

func TestRanksThatComeToDifferentCallsFallBack(t *testing.T) {
	t.Parallel()
	ending(t, "replay is not possible", func(ctx context.Context, r *sim.Rank, cfg ckpt.Config) {
		m := get(ckpt.Open(ctx, r.World, cfg))
		get(m.Restore(ctx))
		dieOnce(r)
		if r.Incarnation() > 0 {
			_, _, _ = m.Due(ctx)
		}
		_ = m.Save(ctx)
		panic("the job went on")
	})
}

func TestWhatCannotBeRepeatedFallsBackAndSaysWhy(t *testing.T) {
	t.Parallel()
	for reason, deed := range map[string]func(context.Context, *sim.Rank, ckpt.Config){
		"uses windows": func(ctx context.Context, r *sim.Rank, _ ckpt.Config) {
			get(mpi.NewWindow(ctx, r.World, make([]int, 1)))
		},
		"calls Agree": func(ctx context.Context, r *sim.Rank, _ ckpt.Config) { get(r.World.Agree(ctx, 1)) },
		"calls Go": func(ctx context.Context, r *sim.Rank, _ ckpt.Config) {
			get(r.Runtime.Go(func(context.Context) error { return nil }).Wait(ctx))
		},
		"makes a promise": func(ctx context.Context, r *sim.Rank, _ ckpt.Config) {
			promise := r.Runtime.NewPromise()
			promise.Complete(nil)
			get(promise.Request().Wait(ctx))
		},
		"frees the request of a receive": func(_ context.Context, r *sim.Rank, _ ckpt.Config) {
			mpi.Irecv(r.World, []int{}, mpi.ProcNull, 0).Free(nil)
		},
		"frees a request and learns": func(_ context.Context, r *sim.Rank, _ ckpt.Config) {
			mpi.Isend(r.World, []int{}, mpi.ProcNull, 0).Free(func(mpi.Status, error) {})
		},
		"FlushSendBuffer has ended": func(ctx context.Context, r *sim.Rank, _ ckpt.Config) {
			must(mpi.Bsend(ctx, r.World, make([]byte, 1<<20), 1-r.Number(), 0))
			ctx, cancel := r.WithTimeout(ctx, time.Second/2)
			defer cancel()
			fails(r.Runtime.FlushSendBuffer(ctx), context.DeadlineExceeded)
		},
		"has been revoked": func(ctx context.Context, r *sim.Rank, _ ckpt.Config) {
			get(r.World.Dup(ctx)).Revoke()
		},
		"without having called Restore": func(ctx context.Context, r *sim.Rank, cfg ckpt.Config) {
			must(get(ckpt.Open(ctx, r.World, cfg)).Save(ctx))
		},
		"withdrawn a synchronous send": func(ctx context.Context, r *sim.Rank, _ ckpt.Config) {
			ctx, cancel := r.WithTimeout(ctx, time.Second/2)
			defer cancel()
			fails(mpi.Ssend(ctx, r.World, []int{1}, 1-r.Number(), 0), context.DeadlineExceeded)
		},
	} {
		t.Run(reason, func(t *testing.T) {
			ending(t, reason, func(ctx context.Context, r *sim.Rank, cfg ckpt.Config) {
				deed(ctx, r, cfg)
				dieOnce(r)
			})
		})
	}
}

// stream has rank 0 send rank 1 a number of long messages, and calls between after each.
func stream(ctx context.Context, r *sim.Rank, next *int, count int, between func()) {
	for words := make([]int, 1000); *next < count; between() {
		words[999] = *next
		if r.Number() == 0 {
			must(mpi.Send(ctx, r.World, words, 1, 0))
		} else {
			get(mpi.Recv(ctx, r.World, words, 0, 0))
			equal("the message", *next, words[999])
		}
		*next++
	}
}

func TestLogThatHasSpilledIsReplayed(t *testing.T) {
	t.Parallel()
	program := func(ctx context.Context, r *sim.Rank, _ ckpt.Config) {
		stream(ctx, r, new(int), 100, func() {})
		dieOnce(r)
	}
	ending(t, "", program, mpi.WithReplayMemory(32<<10), mpi.WithReplayDir(t.TempDir()))
	// With nowhere to spill to, the job goes on until it needs the log.
	ending(t, "rank 0 could not keep its log", program, mpi.WithReplayMemory(32<<10), mpi.WithReplayDir(filepath.Join(t.TempDir(), "missing")))
}

func TestGrowingLogMakesASaveDueAndIsTrimmedByIt(t *testing.T) {
	t.Parallel()
	// Were the log not trimmed, it would have to spill.
	options := []mpi.Option{mpi.WithReplayMemory(320 << 10), mpi.WithReplayDir(filepath.Join(t.TempDir(), "missing"))}
	ending(t, "", func(ctx context.Context, r *sim.Rank, cfg ckpt.Config) {
		m, next, saves := get(ckpt.Open(ctx, r.World, cfg)), 0, 0
		field := make([]int, 100)
		must(m.Protect("next", &next), m.Protect("saves", &saves), m.Protect("field", &field))
		get(m.Restore(ctx))
		stream(ctx, r, &next, 110, func() {
			field[0] = next
			if save, _, err := m.Due(ctx); save {
				saves++
				must(m.Save(ctx))
			} else {
				must(err)
			}
		})
		equal("the saves, at one for each 160 KiB", 5, saves)
		dieOnce(r)
		must(m.Close(ctx))
	}, options...)
}

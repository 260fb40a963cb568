package ckpt_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// A rank is one run of a job on one rank. Its helpers panic, which fails the
// test and ends the other ranks.
type rank struct {
	*ckpt.Manager
	ctx      context.Context
	world    *mpi.Comm
	me, next int
	previous int
}

// runJob runs a job once, between Open and Close.
func runJob(t *testing.T, cfg ckpt.Config, ranks int, body func(r *rank), opts ...mpi.Option) {
	t.Helper()
	mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
		me := world.Rank()
		r := &rank{get(ckpt.Open(ctx, world, cfg)), ctx, world, me, (me + 1) % ranks, (me + ranks - 1) % ranks}
		body(r)
		return r.Close(ctx)
	}, mpitest.Options(append(opts, mpi.WithLogLevel(slog.LevelError))...))
}

func fresh(t *testing.T) ckpt.Config {
	t.Helper()
	t.Parallel()
	return ckpt.Config{Dir: t.TempDir()}
}

func must(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		panic(err)
	}
}

func get[T any](v T, err error) T {
	must(err)
	return v
}

func equal[T any](what string, want, got T) {
	if diff := cmp.Diff(want, got); diff != "" {
		panic(fmt.Sprintf("%s (-want +got):\n%s", what, diff))
	}
}

func fails(err, cause error, texts ...string) {
	for _, text := range append(texts, "") {
		if !errors.Is(err, cause) || !strings.Contains(err.Error(), text) {
			panic(fmt.Sprintf("got the error %v; want %v, with %q", err, cause, text))
		}
	}
}

func (r *rank) save()    { must(r.Save(r.ctx)) }
func (r *rank) restore() { equal("restored", true, get(r.Restore(r.ctx))) }
func (r *rank) barrier() { must(r.world.Barrier(r.ctx)) }

// interrupt ends a run that has saved messages or requests for the next one to finish.
func (r *rank) interrupt() {
	must(r.Close(r.ctx))
	// A collective's message that is left over is ErrInvalid.
	if err := r.world.Runtime().Close(r.ctx); !errors.Is(err, mpi.ErrUnfinished) && !errors.Is(err, mpi.ErrInvalid) {
		must(err)
	}
}

func (r *rank) cannotRestore(cause error, texts ...string) {
	_, err := r.Restore(r.ctx)
	fails(err, cause, texts...)
}

// series returns numbers that differ for each seed.
func series(seed, n int) []int32 {
	s := make([]int32, n)
	for i := range s {
		s[i] = int32(seed*1_000_003 + i)
	}
	return s
}

// expect receives the next message of c, whatever its tag, and checks it.
func (r *rank) expect(c *mpi.Comm, source, tag int, want []int32) {
	got, status, err := mpi.RecvSlice[int32](r.ctx, c, source, mpi.AnyTag)
	must(err)
	equal("the status", mpi.Status{Source: source, Tag: tag, Count: len(want)}, status)
	equal("the message's being as it was sent", true, slices.Equal(want, got))
}

func (r *rank) expectNothing(c *mpi.Comm) {
	_, found, err := mpi.Iprobe[byte](c, mpi.AnySource, mpi.AnyTag)
	must(err)
	equal("a further message", false, found)
}

// writing and ignoring make a protected file of a function to call during a save.
func writing(during func()) func(io.Writer) error {
	return func(io.Writer) error {
		during()
		return nil
	}
}

func ignoring(io.Reader) error { return nil }

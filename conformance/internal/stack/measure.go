package stack

import (
	"context"
	"errors"
	"time"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Measure is a benchmark. Each round sends Window messages of Size bytes, and
// waits for an answer of Answer bytes.
type Measure struct {
	Name                 string
	Size, Window, Answer int
}

// Measures returns every benchmark.
func Measures() []Measure {
	return []Measure{
		{"round-trip/8", 8, 1, 8},
		{"round-trip/8KiB", 8 << 10, 1, 8 << 10},
		{"round-trip/64KiB", 64 << 10, 1, 64 << 10},
		{"round-trip/1MiB", 1 << 20, 1, 1 << 20},
		{"window-of-64/8", 8, 64, 0},
		{"window-of-64/64KiB", 64 << 10, 64, 0},
	}
}

// Run starts a job in this process, and plays rounds for as long as loop says.
// It calls loop on the caller's goroutine.
func (m Measure) Run(ctx context.Context, s contract.Subject, timeout time.Duration, loop func() bool) error {
	j := &Job{Subject: s}
	checked := func(body func(*check.T)) error {
		if o := check.Run(ctx, timeout, body); o.Status != check.Pass {
			return errors.New(o.Detail)
		}
		return nil
	}
	err := checked(func(t *check.T) {
		rails, err := contract.Survey(t, s)
		t.Must("opening the transport", err)
		j.Rails = rails
		j.open(t, Case{})
	})
	if err != nil {
		return err
	}
	err = m.play(ctx, j.runtimes[0].World(), j.runtimes[1%len(j.runtimes)].World(), loop)
	return errors.Join(err, checked(j.close))
}

func (m Measure) play(ctx context.Context, near, far *mpi.Comm, loop func() bool) (err error) {
	const question, answer = 0, 1
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	echoed := make(chan error)
	go func() {
		buf := make([]byte, m.Size)
		var err error
		for n := 1; err == nil; n++ {
			if _, err = mpi.Recv(ctx, far, buf, near.Rank(), question); err == nil && n%m.Window == 0 {
				err = mpi.Send(ctx, far, buf[:m.Answer], near.Rank(), answer)
			}
		}
		cancel()
		echoed <- err
	}()

	out, in := make([]byte, m.Size), make([]byte, m.Answer)
	requests := make([]mpi.Request, m.Window+1)
	for err == nil && loop() {
		requests[m.Window] = mpi.Irecv(near, in, far.Rank(), answer)
		for i := range m.Window {
			requests[i] = mpi.Isend(near, out, far.Rank(), question)
		}
		err = mpi.WaitAll(ctx, requests...)
	}
	cancel()
	if echoErr := <-echoed; !errors.Is(echoErr, context.Canceled) {
		return echoErr
	}
	return err
}

package netlab_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// roleVariable makes the test binary a rank, and holds its traffic as JSON.
const roleVariable = "NETLAB_TRAFFIC"

func TestMain(m *testing.M) {
	for variable, role := range map[string]func(string) error{roleVariable: serve, overlapVariable: serveOverlap, burstVariable: serveBursts} {
		if text := os.Getenv(variable); text != "" {
			if err := role(text); err != nil {
				fmt.Fprintln(os.Stderr, err)
				os.Exit(1)
			}
			return
		}
	}
	m.Run()
}

// traffic describes what a rank sends, without end, to the other.
type traffic struct {
	// Pace is the pause after each message of mixed size.
	Pace time.Duration
	// Bulk sends large messages as fast as it can instead, from rank 0 only.
	Bulk bool
	// Short keeps the messages of mixed size to a few bytes.
	Short bool
}

// An order goes from the test to a rank, which answers with a report.
type order struct {
	// Compute keeps the rank busy outside the library, after it has answered.
	Compute time.Duration
	// Finish ends the stream and closes the rank, before it answers.
	Finish bool
}

type report struct {
	Sent, Received int
	Bytes          int64         // received
	Pause          time.Duration // the longest between two messages, since the last report
	Events         []event
	Paths          map[string]path
	Stats          pml.Stats
	// Failure is the first error of the stream, which ends it.
	Failure    string
	FailedAt   time.Time
	PeerFailed bool
}

type event struct {
	Kind bml.EventKind
	Rail string
}

type path struct {
	Role  bml.Role
	Bytes uint64
}

const (
	dataTag, endTag = 0, 1
	longest         = 1 << 20
)

// A series is the messages of one rank, which the other can work out too.
type series struct {
	rand  *rand.Rand
	noise []byte
	traffic
}

func newSeries(rank int, t traffic) *series {
	s := &series{rand.New(rand.NewPCG(1, uint64(rank))), make([]byte, 2*longest), t}
	_, _ = rand.NewChaCha8([32]byte{}).Read(s.noise) // it cannot fail
	return s
}

func (s *series) next() []byte {
	size := longest
	switch {
	case s.Short:
		size = s.rand.IntN(16)
	case !s.Bulk:
		size = s.rand.IntN(1 << s.rand.IntN(21))
	}
	return s.noise[s.rand.IntN(longest):][:size]
}

// A rank streams to its peer and verifies its peer's stream.
type rank struct {
	rt      *mpi.Runtime
	peer    int
	traffic traffic
	ending  chan struct{}
	// calls is held for reading around each call of the library, so that whoever
	// holds it for writing keeps the stream from starting another.
	calls sync.RWMutex

	mu     sync.Mutex
	report report
	last   time.Time
}

func serve(text string) error {
	r := &rank{ending: make(chan struct{})}
	if err := json.Unmarshal([]byte(text), &r.traffic); err != nil {
		return err
	}
	ctx := context.Background()
	var err error
	if r.rt, err = mpi.Init(ctx); err != nil {
		return err
	}
	r.peer = 1 - r.rt.World().Rank()
	events, unsubscribe := r.rt.Subscribe()
	defer unsubscribe()
	go func() {
		for e := range events {
			r.note(func(rep *report) { rep.Events = append(rep.Events, event{e.Kind, e.Rail}) })
		}
	}()
	var stream sync.WaitGroup
	stream.Go(func() { r.fail(r.send(ctx)) })
	stream.Go(func() { r.fail(r.receive(ctx)) })

	orders, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var o order
		if err := orders.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		r.observe()
		if o.Finish {
			close(r.ending)
			stream.Wait()
			r.fail(r.rt.Close(ctx))
		}
		r.note(func(rep *report) {
			err = answers.Encode(rep)
			rep.Pause = 0
		})
		if err != nil || o.Finish {
			return err
		}
		if o.Compute > 0 {
			r.compute(o.Compute)
		}
	}
}

func (r *rank) note(change func(*report)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.report)
}

func (r *rank) observe() {
	paths := make(map[string]path)
	for _, p := range r.rt.Paths(r.peer) {
		paths[p.Rail] = path{p.Role, p.BytesSent}
	}
	stats := r.rt.Dump().Stats
	r.note(func(rep *report) { rep.Paths, rep.Stats = paths, stats })
}

func (r *rank) fail(err error) {
	r.note(func(rep *report) {
		if err != nil && rep.Failure == "" {
			rep.Failure, rep.FailedAt, rep.PeerFailed = err.Error(), time.Now(), errors.Is(err, mpi.ErrPeerFailed)
		}
	})
}

func (r *rank) compute(d time.Duration) {
	r.calls.Lock()
	defer r.calls.Unlock()
	for start, busy := time.Now(), true; busy; {
		busy = time.Since(start) < d
	}
}

func (r *rank) send(ctx context.Context) error {
	world := r.rt.World()
	messages := newSeries(world.Rank(), r.traffic)
	window := make([]mpi.Request, 4)
	if r.traffic.Bulk && world.Rank() == 1 {
		<-r.ending
	}
	for i := 0; ; i++ {
		select {
		case <-r.ending:
			return mpi.WaitAll(ctx, append(window, mpi.Isend(world, []byte(nil), r.peer, endTag))...)
		default:
		}
		slot := &window[i%len(window)]
		r.calls.RLock()
		_, err := slot.Wait(ctx)
		*slot = mpi.Isend(world, messages.next(), r.peer, dataTag)
		r.calls.RUnlock()
		if err != nil {
			return err
		}
		r.note(func(rep *report) { rep.Sent++ })
		time.Sleep(r.traffic.Pace)
	}
}

func (r *rank) receive(ctx context.Context) error {
	messages, buf := newSeries(r.peer, r.traffic), make([]byte, longest)
	for i := 0; ; i++ {
		r.calls.RLock()
		status, err := mpi.Recv(ctx, r.rt.World(), buf, r.peer, mpi.AnyTag)
		r.calls.RUnlock()
		if err != nil || status.Tag == endTag {
			return err
		}
		if want := messages.next(); !bytes.Equal(buf[:status.Count], want) {
			return fmt.Errorf("message %d is damaged: it has %d bytes, and %d were sent", i, status.Count, len(want))
		}
		r.note(func(rep *report) {
			now := time.Now()
			if i > 0 {
				rep.Pause = max(rep.Pause, now.Sub(r.last))
			}
			rep.Received, rep.Bytes, r.last = i+1, rep.Bytes+int64(status.Count), now
		})
	}
}

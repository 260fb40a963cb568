package netpoll

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/cloudwego/netpoll.(*defaultPoll).Wait"))
}

func start(t *testing.T) *railtest.Job {
	var both []btl.Module
	for rank := range 2 {
		modules, err := Transport().Open(t.Context(), railtest.Config(t, rank, 2, Transport().Settings))
		if err != nil {
			t.Fatal(err)
		}
		both = append(both, modules...)
	}
	return railtest.Start(t, both...).Introduce()
}

func TestFramesArriveWithNobodyPolling(t *testing.T) {
	j := start(t)
	if j.Ranks[0].Info().Polled {
		t.Fatal("the module is polled")
	}
	j.Exchange()
}

func TestTheLastFramesComeBeforeTheEndAndNoDescriptorStays(t *testing.T) {
	before := 0
	for round := range 50 {
		j := start(t)
		for range 3 {
			j.Send(0, 1, &btl.Frame{Header: []byte("last"), Payload: make([]byte, round*4000)})
		}
		j.Ranks[0].Stop()
		j.Until("the end", func() bool { return len(j.Ranks[1].Log().Failures) > 0 })
		if log := j.Ranks[1].Log(); len(log.Frames) != 3 {
			t.Fatalf("%v after %d of 3 frames", log.Failures, len(log.Frames))
		}
		j.Ranks[1].Stop()
		dir, err := os.Open("/dev/fd")
		if err != nil {
			t.Fatal(err)
		}
		open, err := dir.Readdirnames(0)
		dir.Close()
		if err != nil || (round > 0 && len(open) != before) {
			t.Fatalf("%d descriptors are open, and %d were before (%v)", len(open), before, err)
		}
		before = len(open)
	}
}

func TestCloseEndsBlockedCallsAndLaterOnesFail(t *testing.T) {
	near, far := railtest.Connected(t)
	c, err := adopt(near)
	if err != nil {
		t.Fatal(err)
	}
	var calls sync.WaitGroup
	for size, call := range map[int]func([]byte) (int, error){1: c.Read, 32 << 20: c.Write} {
		calls.Go(func() {
			if _, err := call(make([]byte, size)); err == nil {
				t.Errorf("the call with %d bytes succeeded", size)
			}
		})
	}
	if _, err := io.CopyN(io.Discard, far, 1); err != nil {
		t.Fatal(err)
	}
	c.Close()
	calls.Wait()
	if _, err := c.Write([]byte{1}); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a write after Close gave %v", err)
	}
}

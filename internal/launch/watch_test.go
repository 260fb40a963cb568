package launch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

const testPatience = 600 * time.Millisecond

// stallAndRecover is the role of a rank of four, of which the last leaves at once. Rank 0
// has a goroutine in a receive throughout. It first does the work that its argument names
// for several times the patience, and then waits for its input to end.
func stallAndRecover(int) {
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		three, err := world.Split(ctx, world.Rank()/3, 0)
		if err != nil || world.Rank() == 3 {
			return err
		}
		three.SetName("three")
		switch world.Rank() {
		case 1:
			r := mpi.Irecv(three, []int{0}, 0, 0)
			for done := false; !done && err == nil; {
				_, done, err = r.Test()
			}
			err = errors.Join(err, mpi.Send(ctx, three, []int{1}, 0, 0))
		case 0:
			go func() {
				work(ctx, three, os.Args[1])
				fmt.Fprintln(os.Stderr, "the work is done")
				_, _ = io.ReadAll(os.Stdin)
				must(mpi.Send(ctx, three, []int{1}, 1, 0))
			}()
			_, err = mpi.Recv(ctx, three, []int{0}, 1, 0)
		}
		return errors.Join(err, mpi.Allreduce(ctx, three, []int{1}, []int{0}, mpi.Sum))
	})
}

func work(ctx context.Context, c *mpi.Comm, kind string) {
	compute := func(d time.Duration) {
		for begin := time.Now(); time.Since(begin) < d; {
			_ = sha256.Sum256(nil)
		}
	}
	for begin := time.Now(); kind != "nothing" && time.Since(begin) < 3*testPatience; {
		switch kind {
		case "computing":
			compute(time.Millisecond)
		case "computing between probes":
			compute(2 * time.Millisecond)
			_, _, _ = mpi.Iprobe[int](c, mpi.AnySource, 9)
		case "messages":
			time.Sleep(testPatience / 4)
			must(mpi.WaitAll(ctx, mpi.Irecv(c, []int{0}, 0, 1), mpi.Isend(c, []int{1}, 0, 1)))
		}
	}
}

// A transcript collects standard error, and calls reported when a report comes.
type transcript struct {
	text     strings.Builder
	reported func() error
}

func (w *transcript) Write(p []byte) (int, error) {
	if strings.Contains(string(p), "seems to be stuck") {
		_ = w.reported()
	}
	return w.text.Write(p)
}

func TestAStuckJobIsReportedOnlyOnceItsWorkIsDoneAndGoesOn(t *testing.T) {
	for _, kind := range []string{"nothing", "computing", "computing between probes", "messages"} {
		t.Run(kind, func(t *testing.T) {
			input, release := io.Pipe()
			defer release.Close()
			stderr := &transcript{reported: release.Close}
			c := playing(4, "stall", kind)
			c.Patience, c.Timeout, c.Stdin, c.Stderr = testPatience, 50*time.Second, input, stderr
			err := Run(t.Context(), c)
			o := outcome{stderr: stderr.text.String(), err: err}
			o.prints(t)
			o.reports(t, `^the work is done
railyard: the job seems to be stuck: for 600ms every running rank has waited, and nothing has moved; it is left running
job \d+: .*
rank 0 .*
(  waiting: in Iprobe .*\n)?  waiting: in Recv on three, at .*/watch_test.go:\d+, for .*
(  .*\n)+rank 1 .*
  waiting: in Test on three, at .*/watch_test.go:\d+, for .*
(  .*\n)+rank 2 .*
  waiting: in Allreduce on three, at .*/watch_test.go:\d+, for .*
(  .*\n)+rank 3.*: has (exited|closed its runtime)
cycle: .* 0 -> 1 -> 0
every rank that is still in the job is waiting
$`)
		})
	}
}

package netlab_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
	"github.com/railyard-mpi/railyard/mpi"
)

// overlapVariable makes the test binary a rank of BenchmarkOverlap, and holds the size of its message.
const overlapVariable = "NETLAB_OVERLAP"

// An overlap is the times of an exchange, of as much computing, and of both at once.
type overlap struct{ Exchange, Work, Both time.Duration }

// hidden returns the share of the exchange's time that the computing has hidden.
func (o overlap) hidden() float64 { return float64(o.Exchange+o.Work-o.Both) / float64(o.Exchange) }

// BenchmarkOverlap has two ranks exchange a long message over 1 Gbit/s while they compute. Each is
// bound to one CPU, so the processor time that the exchange takes cannot be hidden.
func BenchmarkOverlap(b *testing.B) {
	for _, mebibytes := range []int{4, 32} {
		b.Run(fmt.Sprint(mebibytes, "MiB"), func(b *testing.B) {
			lab, secret, j := netlab.New(b), rand.Text(), &job{TB: b}
			for rank, host := range lab {
				host.Limit(netlab.Rails[0], 1000)
				bind(b, host, rank)
				j.ranks[rank] = startRank(b, host, rank, append(environment(rank, strconv.Itoa(rank), secret),
					fmt.Sprint(overlapVariable, "=", mebibytes<<20), "RAILYARD_INTERFACES="+netlab.Rails[0]))
			}
			var hidden, exchange []float64
			for b.Loop() {
				var o overlap
				j.tell(0, order{})
				j.tell(1, order{})
				must(b, j.ranks[0].output.SetReadDeadline(time.Now().Add(patience)))
				must(b, j.ranks[0].reports.Decode(&o))
				hidden, exchange = append(hidden, 100*o.hidden()), append(exchange, 1000*o.Exchange.Seconds())
			}
			slices.Sort(hidden)
			slices.Sort(exchange)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(exchange[len(exchange)/2], "exchange-ms")
			b.ReportMetric(hidden[len(hidden)/2], "median-%hidden")
			b.ReportMetric(hidden[0], "worst-%hidden")
		})
	}
}

// bind confines the processes that a host starts to the nth of the CPUs that it may use.
func bind(t testing.TB, host *netlab.Host, nth int) {
	var allowed, one unix.CPUSet
	must(t, unix.SchedGetaffinity(0, &allowed))
	if allowed.Count() <= nth {
		t.Skip("each rank needs a CPU of its own")
	}
	for cpu := 0; one.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			if nth == 0 {
				one.Set(cpu)
			}
			nth--
		}
	}
	var err error
	host.Do(func() { err = unix.SchedSetaffinity(0, &one) })
	must(t, err)
}

// serveOverlap measures once for each order. Rank 0 answers.
func serveOverlap(text string) error {
	size, err := strconv.Atoi(text)
	if err != nil {
		return err
	}
	ctx := context.Background()
	rt, err := mpi.Init(ctx)
	if err != nil {
		return err
	}
	world, out, in := rt.World(), bytes.Repeat([]byte{1}, size), make([]byte, size)
	// timed returns the time of the slower rank.
	timed := func(exchanges bool, computes time.Duration) time.Duration {
		err = errors.Join(err, world.Barrier(ctx))
		var requests []mpi.Request
		start := time.Now()
		if exchanges {
			requests = append(requests, mpi.Irecv(world, in, 1-world.Rank(), 0), mpi.Isend(world, out, 1-world.Rank(), 0))
		}
		work(computes)
		err = errors.Join(err, mpi.WaitAll(ctx, requests...))
		took := []time.Duration{time.Since(start)}
		err = errors.Join(err, mpi.Allreduce(ctx, world, took, took, mpi.Max))
		return took[0]
	}
	timed(true, 0) // this opens the connection, and its window
	for orders := json.NewDecoder(os.Stdin); err == nil && orders.Decode(new(order)) == nil; {
		o := overlap{Exchange: timed(true, 0)}
		o.Work, o.Both = timed(false, o.Exchange), timed(true, o.Exchange)
		if world.Rank() == 0 {
			err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(o))
		}
	}
	return err
}

// work keeps the processor until it has had it for a given time. Whatever interrupts it makes it
// take longer. A count of steps would do that too, but their speed varies on a shared machine.
func work(left time.Duration) {
	const interruption = time.Microsecond
	for start, last := time.Now(), time.Duration(0); left > 0; {
		now := time.Since(start)
		if now-last < interruption {
			left -= now - last
		}
		last = now
	}
}

package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// bandwidthSizes returns the lengths at which bandwidth is measured.
func (l Limits) bandwidthSizes() []int { return slices.Compact([]int{1 << 20, min(16<<20, l.MaxSize)}) }

// measure puts the latency and the bandwidths of the trial's rails into a result.
func (t *trial) measure(ctx context.Context, result *Result) Outcome {
	latency, err := step(ctx, t.checker, "latency", t.latency)
	if err != nil {
		return failed(err)
	}
	result.Latency = latency[0]
	before, err := t.carried(ctx)
	if err != nil {
		return failed(err)
	}
	for _, size := range t.cfg.bandwidthSizes() {
		speed, err := step(ctx, t.checker, "bandwidth at "+sizeText(size), func(ctx context.Context) (float64, error) { return t.bandwidth(ctx, size) })
		if err != nil {
			return failed(err)
		}
		result.Bandwidths = append(result.Bandwidths, Bandwidth{Size: size, BytesPerSecond: speed[0]})
	}
	after, err := t.carried(ctx)
	if err != nil {
		return failed(err)
	}
	return Outcome{Verdict: OK, Detail: "rank 1 received " + sharesOf(before, after)}
}

// latency returns, on rank 0, half of the time that 8 bytes take there and back.
func (t *trial) latency(ctx context.Context) (time.Duration, error) {
	const trips = 32
	buf := make([]byte, 8)
	took, err := t.repeat(ctx, func() error {
		for leg := range 2 * trips {
			var err error
			if leg%2 == t.job.Rank {
				err = mpi.Send(ctx, t.world, buf, t.peer, 0)
			} else {
				_, err = mpi.Recv(ctx, t.world, buf, t.peer, 0)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return took / (2 * trips), err
}

// bandwidth returns, on rank 0, the bytes a second that it can send with several messages in flight.
// Rank 1 verifies the last that it has received.
func (t *trial) bandwidth(ctx context.Context, size int) (float64, error) {
	inFlight := max(2, min(8, t.cfg.MaxSize/size/2))
	contents, bufs, requests := patternOf(size, 0), make([][]byte, inFlight), make([]mpi.Request, inFlight)
	for i := range bufs {
		bufs[i] = make([]byte, size)
		if t.job.Rank == 0 {
			contents.fill(bufs[i])
		}
	}
	took, err := t.repeat(ctx, func() error {
		for i, buf := range bufs {
			if t.job.Rank == 0 {
				requests[i] = mpi.Isend(t.world, buf, t.peer, 0)
			} else {
				requests[i] = mpi.Irecv(t.world, buf, t.peer, 0)
			}
		}
		return mpi.WaitAll(ctx, requests...)
	})
	if err != nil {
		return 0, err
	}
	for _, buf := range bufs {
		if err := contents.verify(buf); err != nil {
			return 0, err
		}
	}
	return float64(inFlight*size) / took.Seconds(), nil
}

// repeat runs a round on both ranks: once to warm up, and then for as long as a figure is
// measured, by rank 0's clock. It returns the median of the times until both had finished one.
func (t *trial) repeat(ctx context.Context, round func() error) (time.Duration, error) {
	var (
		times []time.Duration
		total time.Duration
	)
	for warm := false; ; warm = true {
		began := time.Now()
		if err := round(); err != nil {
			return 0, err
		}
		enough := [2][]bool{{false}, {false}} // by rank
		enough[t.job.Rank][0] = warm && total+time.Since(began) >= t.cfg.Time
		if _, err := mpi.Sendrecv(ctx, t.world, enough[t.job.Rank], t.peer, 1, enough[t.peer], t.peer, 1); err != nil {
			return 0, err
		}
		if took := time.Since(began); warm {
			times, total = append(times, took), total+took
		}
		if warm && enough[0][0] {
			slices.Sort(times)
			return times[len(times)/2], nil
		}
	}
}

// A load is the bytes that one rail has brought a rank.
type load struct {
	Rail  string
	Bytes int64
}

// carried returns the load of each of rank 1's rails.
func (t *trial) carried(ctx context.Context) ([]load, error) {
	both, err := step(ctx, t.checker, "counting the rails' bytes", func(context.Context) (loads []load, _ error) {
		for _, g := range t.gates.all {
			r := g.meter.read()
			loads = append(loads, load{g.name, r.Framed + r.Remote})
		}
		return loads, nil
	})
	return both[1], err
}

// sharesOf says how the rails have shared what came between two counts, as in "50% on tcp eth0, 50% on tcp eth1".
func sharesOf(before, after []load) string {
	var total int64
	for i := range after {
		total += after[i].Bytes - before[i].Bytes
	}
	var shares []string
	for i := range after {
		if percent := 100 * float64(after[i].Bytes-before[i].Bytes) / float64(total); percent >= 0.5 {
			shares = append(shares, fmt.Sprintf("%.0f%% on %s", percent, after[i].Rail))
		}
	}
	return strings.Join(shares, ", ")
}

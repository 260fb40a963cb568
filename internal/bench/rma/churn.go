package rma

import (
	"errors"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

const (
	churnBytes  = 2 << 20
	churnPeriod = time.Millisecond
	// One byte is written in every touchStep, so that there are pages to give
	// back, and a buffer that is not given back shows.
	touchStep = 256 << 10
)

// register is one cycle of churn.
func (r *rig) register() error {
	buf, err := mpi.Alloc[byte](r.world, churnBytes)
	if err != nil {
		return err
	}
	for i := 0; i < len(buf); i += touchStep {
		buf[i] = 1
	}
	region, err := r.window.Attach(buf)
	if err == nil {
		err = r.window.Detach(r.ctx, region)
	}
	return errors.Join(err, mpi.Free(r.world, buf))
}

// burn returns the control: a cycle that takes the same time, and does nothing.
func burn(cost time.Duration) func() error {
	return func() error {
		for start := time.Now(); time.Since(start) < cost; {
			continue
		}
		return nil
	}
}

// during runs f while another goroutine makes one cycle in every churnPeriod, and
// returns how many that made. If it has been kept waiting, it catches up.
func during(cycle, f func() error) (cycles int, err error) {
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		start, ticker := time.Now(), time.NewTicker(churnPeriod)
		defer ticker.Stop()
		var err error
		for {
			select {
			case <-stop:
				stopped <- err
				return
			case <-ticker.C:
			}
			const maxBurst = 100 // so that a cycle which is too slow still lets go
			for due := min(int(time.Since(start)/churnPeriod), cycles+maxBurst); cycles < due && err == nil; cycles++ {
				err = cycle()
			}
		}
	}()
	err = f()
	close(stop)
	err = errors.Join(err, <-stopped)
	return cycles, err
}

// usage returns the processor time that the process has had, and its peak of
// resident memory in MiB.
func usage() (cpu time.Duration, resident float64) {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // it fails only for bad arguments
	if resident = float64(u.Maxrss) / 1024; runtime.GOOS == "darwin" {
		resident /= 1024 // it counts bytes
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), resident
}

// cycleCost returns the processor time of a cycle of churn, with nothing else to do.
func (r *rig) cycleCost() (time.Duration, error) {
	cycles := 1 + 2*min(r.cfg.Time, time.Second)/churnPeriod
	before, _ := usage()
	for range cycles {
		if err := r.register(); err != nil {
			return 0, err
		}
	}
	after, _ := usage()
	return (after - before) / cycles, nil
}

// studyChurn times gets from every sender with no churn, with the control and with
// churn, in turn.
func (r *rig) studyChurn() (c Churn, err error) {
	cost, err := r.cycleCost()
	if err != nil {
		return c, err
	}
	s := study{rig: r, control: burn(cost)}
	_, before := usage()
	senders, small, large := r.world.Size()-1, min(8, r.cfg.MaxSize), r.cfg.MaxSize
	for _, l := range []load{{get, senders, small, 1}, {get, senders, small, r.inFlight(small)}, {get, senders, large, r.inFlight(large)}} {
		slowdown, err := s.compare(l)
		if err != nil {
			return c, err
		}
		c.Gets = append(c.Gets, slowdown)
	}
	_, after := usage()

	// Each figure is that of the rank for which it is the worst.
	worst := []float64{cost.Seconds() * 1e6, -float64(s.cycles) / s.churned.Seconds(), -float64(s.cycles), after, after - before}
	err = mpi.Allreduce(r.ctx, r.world, worst, worst, mpi.Max)
	c.CycleMicros, c.CyclesPerSecond, c.Cycles, c.ResidentMiB, c.GrowthMiB = worst[0], -worst[1], int(-worst[2]), worst[3], worst[4]
	return c, err
}

// A study compares churn with its control.
type study struct {
	*rig
	control func() error
	cycles  int           // of churn
	churned time.Duration // the time that they were spread over
}

func (s *study) compare(l load) (Slowdown, error) {
	var quiet, control, churn, excess []float64
	measure := func(rates *[]float64) func() error {
		return func() error {
			rate, err := s.rate(l)
			*rates = append(*rates, rate/1e6)
			return err
		}
	}
	for round := range s.cfg.Rounds {
		if err := measure(&quiet)(); err != nil {
			return Slowdown{}, err
		}
		if _, err := during(s.control, measure(&control)); err != nil {
			return Slowdown{}, err
		}
		start := time.Now()
		cycles, err := during(s.register, measure(&churn))
		if err != nil {
			return Slowdown{}, err
		}
		s.cycles, s.churned = s.cycles+cycles, s.churned+time.Since(start)
		excess = append(excess, 100*(control[round]/churn[round]-1))
	}
	return Slowdown{l.size, l.inFlight, median(quiet), median(control), median(churn), median(excess)}, nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

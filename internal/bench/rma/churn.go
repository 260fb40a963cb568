package rma

import (
	"errors"
	"runtime"
	"slices"
	"syscall"
	"time"

	"go.uber.org/atomic"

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
	var stop atomic.Bool
	stopped := make(chan error)
	go func() {
		var err error
		for start := time.Now(); err == nil && !stop.Load(); {
			if early := time.Duration(cycles)*churnPeriod - time.Since(start); early > 0 {
				time.Sleep(early)
				continue
			}
			err = cycle()
			cycles++
		}
		stopped <- err
	}()
	err = f()
	stop.Store(true)
	err = errors.Join(err, <-stopped)
	return cycles, err
}

// usage returns the processor time that the process has had, and its peak of
// resident memory in MiB.
func usage() (cpu time.Duration, resident float64) {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // it fails only for bad arguments
	resident = float64(u.Maxrss) / 1024
	if runtime.GOOS == "darwin" {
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
	senders, small, large := r.world.Size()-1, min(8, r.cfg.MaxSize), r.cfg.MaxSize
	_, before := usage()
	if err := s.compare(load{get, senders, small, 1}, load{get, senders, small, r.inFlight(small)}); err != nil {
		return c, err
	}
	// Long gets are left out of the growth. A target that helps to copy them maps
	// the senders' pages, which then count as its own.
	_, after := usage()
	cycles := s.cycles
	if err := s.compare(load{get, senders, large, r.inFlight(large)}); err != nil {
		return c, err
	}
	c.Gets = s.gets

	// Each figure is that of the rank for which it is the worst.
	worst := []float64{cost.Seconds() * 1e6, -float64(s.cycles) / s.churned.Seconds(), -float64(cycles), after, after - before}
	err = mpi.Allreduce(r.ctx, r.world, worst, worst, mpi.Max)
	c.CycleMicros, c.CyclesPerSecond, c.Cycles, c.ResidentMiB, c.GrowthMiB = worst[0], -worst[1], int(-worst[2]), worst[3], worst[4]
	return c, err
}

// A study compares churn with its control.
type study struct {
	*rig
	control func() error
	gets    []Slowdown
	cycles  int           // of churn
	churned time.Duration // the time that they were spread over
}

func (s *study) compare(loads ...load) error {
	for _, l := range loads {
		slowdown, err := s.slowdown(l)
		if err != nil {
			return err
		}
		s.gets = append(s.gets, slowdown)
	}
	return nil
}

func (s *study) slowdown(l load) (Slowdown, error) {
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

package rma

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

type operation string

const (
	get operation = "get"
	put operation = "put"
)

// A load is the accesses of one figure. With one in flight they are blocking calls.
type load struct {
	op                      operation
	senders, size, inFlight int
}

const (
	// reapers is the number of goroutines that wait for a sender's accesses.
	reapers = 2
	// clockBytes is roughly how much moves between two looks at the clock.
	clockBytes, maxBatch = 1 << 20, 64
)

// A slot is the place of one access in flight.
type slot struct {
	offset  int
	buf     []byte
	shift   int    // of the data of its latest access
	want    []byte // that data, or nil
	request mpi.Request
}

// rate returns the accesses that all senders together complete in a second.
func (r *rig) rate(l load) (float64, error) {
	if err := r.world.Barrier(r.ctx); err != nil {
		return 0, err
	}
	rate := []float64{0}
	if me := r.world.Rank(); me != target && me <= l.senders {
		var err error
		if rate[0], err = r.send(l); err != nil {
			return 0, fmt.Errorf("%s of %d bytes, %d in flight: %w", l.op, l.size, l.inFlight, err)
		}
	}
	err := mpi.Allreduce(r.ctx, r.world, rate, rate, mpi.Sum)
	return rate[0], err
}

// send returns this sender's rate. The ends of every get are checked while it is
// timed, and afterwards every byte of the last access to each slot.
func (r *rig) send(l load) (float64, error) {
	slots := make([]slot, l.inFlight)
	for i := range slots {
		slots[i] = slot{offset: i * l.size, buf: r.slots[i*l.size:][:l.size]}
	}
	run := r.overlap
	if l.inFlight == 1 {
		run = r.block
	}
	before, start := r.started, time.Now()
	batch := min(max(clockBytes/l.size, 1), maxBatch)
	err := run(l.op, slots, func() bool {
		n := r.started - before
		return n == 0 || n%batch != 0 || time.Since(start) < r.cfg.Time
	})
	rate := float64(r.started-before) / time.Since(start).Seconds()
	for i := 0; i < len(slots) && err == nil; i++ {
		err = r.verify(l.op, &slots[i])
	}
	return rate, err
}

// aim chooses the data of a slot's next access.
func (r *rig) aim(s *slot) {
	r.started++
	s.shift = (s.shift + (1+r.started%(shifts-1))*shiftStep) % (shifts * shiftStep)
	s.want = r.pattern[s.shift:][:len(s.buf)]
}

func (r *rig) block(op operation, slots []slot, more func() bool) (err error) {
	s, region := &slots[0], r.window.Region(target)
	for err == nil && more() {
		r.aim(s)
		if op == put {
			err = mpi.Put(r.ctx, r.window, s.want, region, r.twin(s.offset))
		} else if err = mpi.Get(r.ctx, r.window, s.buf, region, s.shift); err == nil {
			err = s.checkEnds()
		}
	}
	return err
}

// overlap starts an access in each slot that the reapers hand back.
func (r *rig) overlap(op operation, slots []slot, more func() bool) error {
	flying, free := make(chan *slot, len(slots)), make(chan *slot, len(slots))
	for i := range slots {
		free <- &slots[i]
	}
	var errs [reapers]error
	var reaping sync.WaitGroup
	for i := range reapers {
		reaping.Go(func() {
			for s := range flying {
				_, err := s.request.Wait(r.ctx)
				if err == nil && op == get {
					err = s.checkEnds()
				}
				if errs[i] == nil {
					errs[i] = err
				}
				free <- s
			}
		})
	}
	for region := r.window.Region(target); more(); {
		s := <-free
		r.aim(s)
		if op == put {
			s.request = mpi.Iput(r.window, s.want, region, r.twin(s.offset))
		} else {
			s.request = mpi.Iget(r.window, s.buf, region, s.shift)
		}
		flying <- s
	}
	close(flying)
	reaping.Wait()
	return errors.Join(errs[:]...)
}

var errWrongData = errors.New("the data is wrong")

func (s *slot) checkEnds() error {
	if last := len(s.buf) - 1; s.buf[0] != s.want[0] || s.buf[last] != s.want[last] {
		return errWrongData
	}
	return nil
}

func (r *rig) verify(op operation, s *slot) error {
	if s.want == nil {
		return nil // the time was up before its turn
	}
	if op == put {
		if err := mpi.Get(r.ctx, r.window, s.buf, r.window.Region(target), r.twin(s.offset)); err != nil {
			return err
		}
	}
	if !bytes.Equal(s.buf, s.want) {
		return errWrongData
	}
	return nil
}

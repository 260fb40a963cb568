package sched

import (
	"runtime/metrics"
	"time"
)

const (
	// briefSpin and spin hold while nobody else wants the processor. On shared
	// memory they last some microseconds, against a fraction of one for a pause.
	briefSpin, spin = 128, 256
	// slowYield is longer than a yield takes when no other process runs.
	slowYield = 2500 * time.Nanosecond
	// memory is the number of pauses for which a sign of crowding counts.
	memory = 16
	// maxYields is the most yields between two pauses, each of which costs as much as several.
	maxYields = 512
)

// A Pacer tells a polling loop how long to spin, and yields for it. It learns
// whether other processes or goroutines want this processor from what happens
// when it yields, so it needs no count of ranks or cores, and is also right in
// a container or beside another job. It serves one goroutine at a time.
type Pacer struct {
	s Scheduler
	// processes and goroutines count the pauses for which each kind of
	// rival is still assumed to be there.
	processes, goroutines int
	yields                int // since the last pause
	runnable              [1]metrics.Sample
}

// NewPacer returns a pacer for a scheduler that spins.
func NewPacer(s Scheduler) *Pacer {
	return &Pacer{s: s, runnable: [1]metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}}
}

func (p *Pacer) crowded() bool { return p.processes > 0 || p.goroutines > 0 }

// BriefSpin returns the number of rounds that a wait makes before anything else.
func (p *Pacer) BriefSpin() int {
	if p.crowded() {
		return 0
	}
	return briefSpin
}

// Spin returns the number of idle polls to make before each pause.
func (p *Pacer) Spin() int {
	if p.crowded() {
		return 1
	}
	return spin
}

// Pause lets whoever else wants the processor have it, and returns the time.
func (p *Pacer) Pause() time.Duration {
	p.yields = 0
	// Gosched wakes an idle thread even when nothing else is runnable, and
	// that thread takes a core from another rank. So ask first.
	if p.goroutines == 0 && p.othersRunnable() {
		p.goroutines = 2
	}
	if p.goroutines > 0 {
		p.goroutines--
		p.s.YieldGoroutine()
		if p.goroutines == 0 && p.othersRunnable() {
			p.goroutines = memory
		}
	}
	before := p.s.Now()
	p.s.YieldProcess()
	now := p.s.Now()
	if now-before > slowYield {
		p.processes = memory
	} else if p.processes > 0 {
		p.processes--
	}
	return now
}

// Yield is a Pause that costs less, since it only lets other processes run. It does nothing, and
// reports false, if goroutines want the processor or it is time for a real Pause.
func (p *Pacer) Yield() bool {
	if p.goroutines > 0 || p.yields == maxYields {
		return false
	}
	p.yields++
	p.s.YieldProcess()
	return true
}

func (p *Pacer) othersRunnable() bool {
	if p.processes > 0 && p.processes < memory {
		return false // too dear to ask at every poll
	}
	metrics.Read(p.runnable[:])
	v := p.runnable[0].Value
	return v.Kind() != metrics.KindUint64 || v.Uint64() > 0
}

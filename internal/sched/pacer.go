package sched

import (
	"runtime/metrics"
	"time"
)

const (
	// firstSpin and laterSpin are the idle polls before the first pause of a
	// wait, and between later ones, while nobody else wants the processor.
	firstSpin, laterSpin = 1024, 256
	// slowYield is longer than a yield takes when no other process runs.
	slowYield = 2500 * time.Nanosecond
	// memory is the number of pauses for which a sign of crowding counts.
	memory = 16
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
	runnable              [1]metrics.Sample
}

// NewPacer returns a pacer for a scheduler that spins.
func NewPacer(s Scheduler) *Pacer {
	return &Pacer{s: s, runnable: [1]metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}}
}

// Crowded reports whether others have lately wanted the processor.
func (p *Pacer) Crowded() bool { return p.processes > 0 || p.goroutines > 0 }

// Spin returns the number of idle polls to make before the next pause.
func (p *Pacer) Spin(first bool) int {
	switch {
	case p.Crowded():
		return 1
	case first:
		return firstSpin
	}
	return laterSpin
}

// Pause lets whoever else wants the processor have it, and returns the time.
func (p *Pacer) Pause() time.Duration {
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

func (p *Pacer) othersRunnable() bool {
	if p.processes > 0 && p.processes < memory {
		return false // too dear to ask at every poll
	}
	metrics.Read(p.runnable[:])
	v := p.runnable[0].Value
	return v.Kind() != metrics.KindUint64 || v.Uint64() > 0
}

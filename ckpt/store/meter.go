package store

import (
	"context"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// Progress tells how far a long operation on one checkpoint has come.
type Progress struct {
	Operation   string // such as "verify"
	ID          uint64
	Done, Total int64 // bytes
}

// The time between reports to a tool's user, and to a job's log.
const (
	toolInterval = 250 * time.Millisecond
	jobInterval  = 10 * time.Second
)

// A meter counts the bytes written to it, reports on them now and then, and
// holds their writer to a rate.
type meter struct {
	Progress
	ctx      context.Context
	clock    sched.Scheduler
	rate     int64 // bytes a second, or 0
	report   func(Progress)
	interval time.Duration
	start    time.Duration
	reported time.Duration
}

func newMeter(ctx context.Context, clock sched.Scheduler, p Progress, interval time.Duration, report func(Progress)) *meter {
	return &meter{Progress: p, ctx: ctx, clock: clock, report: report, interval: interval, start: clock.Now(), reported: clock.Now()}
}

// meter returns one for this rank's work on some parts.
func (s *Store) meter(ctx context.Context, operation string, m *format.Manifest, ranks []int, rate int64) *meter {
	p := Progress{Operation: operation, ID: m.ID}
	for _, rank := range ranks {
		p.Total += m.Parts[rank].Blob.Size
	}
	result := newMeter(ctx, s.cfg.Scheduler, p, jobInterval, func(p Progress) {
		s.cfg.Logger.Info("checkpoint "+p.Operation+" in progress", "checkpoint", p.ID, "bytes", p.Done, "of", p.Total)
	})
	result.rate = rate
	return result
}

func (m *meter) Write(p []byte) (int, error) {
	m.Done += int64(len(p))
	now := m.clock.Now()
	if m.report != nil && now-m.reported >= m.interval {
		m.reported = now
		m.report(m.Progress)
	}
	if m.rate > 0 {
		const longest = float64(24 * time.Hour * 365)
		due := m.start + time.Duration(min(float64(m.Done)/float64(m.rate)*float64(time.Second), longest))
		if due > now {
			m.clock.NewBell().Wait(m.ctx, due-now)
		}
	}
	return len(p), m.ctx.Err()
}

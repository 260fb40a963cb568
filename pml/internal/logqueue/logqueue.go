// Package logqueue puts a queue in front of a program's log handler, so that code
// which holds a lock can log. The handler runs on a goroutine of its own, where it may
// be slow, or call whatever logged.
package logqueue

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/internal/sched"
)

const (
	// maxQueued is how many records wait for the handler. Later ones are only counted.
	maxQueued = 4096
	// levelCacheTime is how long the handler's level is remembered before it is asked
	// again.
	levelCacheTime = time.Second
	// flushTime bounds Flush, whose caller may be the handler itself.
	flushTime = time.Second
)

// A Queue holds the records that a handler has yet to take. A nil Queue is empty.
//
// Invariant: no method of the handler is called by a goroutine that logs.
type Queue struct {
	sched   sched.Scheduler
	handler slog.Handler

	mu       sync.Mutex
	records  []record
	dropped  int
	draining bool
	flushers []sched.Bell
	// least is the lowest level that the handler took when it was asked, at askedAt.
	least   slog.Level
	askedAt time.Duration
}

type record struct {
	slog.Record
	handler func() slog.Handler
}

// New returns a queue for l's handler, and a logger that writes to the queue.
func New(s sched.Scheduler, l *slog.Logger) (*Queue, *slog.Logger) {
	q := &Queue{sched: s, handler: l.Handler()}
	q.askLevel()
	return q, slog.New(front{q, func() slog.Handler { return q.handler }})
}

func (q *Queue) askLevel() {
	least := slog.LevelDebug
	for least <= slog.LevelError && !q.handler.Enabled(context.Background(), least) {
		least++
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.least, q.askedAt = least, q.sched.Now()
}

func (q *Queue) add(r record) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.records) == maxQueued {
		q.dropped++
		return
	}
	q.records = append(q.records, r)
	if !q.draining {
		q.draining = true
		q.sched.Go(q.drain)
	}
}

func (q *Queue) drain() {
	ctx := context.Background()
	for batch := q.take(); batch != nil; batch = q.take() {
		for _, r := range batch {
			if h := r.handler(); h.Enabled(ctx, r.Level) {
				_ = h.Handle(ctx, r.Record) // slog.Logger has no use for the error either
			}
		}
		q.askLevel()
	}
}

// take empties the queue. If it was empty already, the draining is over.
func (q *Queue) take() []record {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := q.records
	if q.dropped > 0 {
		r := slog.NewRecord(time.Now(), slog.LevelWarn, "the log handler fell behind", 0)
		r.AddAttrs(slog.Int("dropped", q.dropped))
		batch = append(batch, record{r, func() slog.Handler { return q.handler }})
	}
	q.records, q.dropped = nil, 0
	if batch == nil {
		for _, bell := range q.flushers {
			bell.Ring()
		}
		q.draining, q.flushers = false, nil
	}
	return batch
}

// Flush waits until the handler has taken every record, for at most a second.
func (q *Queue) Flush() {
	if q == nil {
		return
	}
	q.mu.Lock()
	if !q.draining {
		q.mu.Unlock()
		return
	}
	bell := q.sched.NewBell()
	q.flushers = append(q.flushers, bell)
	q.mu.Unlock()
	bell.Wait(context.Background(), flushTime)
}

// A front is the slog.Handler that writes to the queue. behind returns the program's
// handler, with the attributes and groups that have been added to this one.
type front struct {
	*Queue
	behind func() slog.Handler
}

// Enabled goes by the handler's remembered level. Once that is stale it lets every record
// through, which makes the queue's goroutine ask the handler again.
func (f front) Enabled(_ context.Context, level slog.Level) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return max(level, slog.LevelDebug) >= f.least || f.sched.Now()-f.askedAt > levelCacheTime
}

func (f front) Handle(_ context.Context, r slog.Record) error {
	f.add(record{r.Clone(), f.behind})
	return nil
}

func (f front) WithAttrs(attrs []slog.Attr) slog.Handler {
	return front{f.Queue, sync.OnceValue(func() slog.Handler { return f.behind().WithAttrs(attrs) })}
}

func (f front) WithGroup(name string) slog.Handler {
	return front{f.Queue, sync.OnceValue(func() slog.Handler { return f.behind().WithGroup(name) })}
}

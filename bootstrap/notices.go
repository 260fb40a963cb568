package bootstrap

import (
	"context"
	"sync"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// notices queues one rank's notices and hands them to its watcher in order.
// It has no goroutine: whoever finds nobody delivering does so, with the lock
// released, and so a simulated job stays deterministic.
type notices struct {
	sched sched.Scheduler

	mu         sync.Mutex
	queue      []Notice
	notify     func(Notice)
	delivering bool
	stopped    bool
	idle       []sched.Bell // rung when delivering ends
}

// add queues a notice for the next deliver.
func (q *notices) add(n Notice) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.stopped {
		q.queue = append(q.queue, n)
	}
}

var noticeKinds = map[control.Kind]NoticeKind{control.Died: Died, control.Left: Left, control.Joined: Joined, control.Ended: Ended}

// hear passes m on if it is a notice for this rank of job. It does not wait for the
// watcher, which may abort and then needs the caller to hear the answer.
func (q *notices) hear(job Job, m control.Message) {
	n := Notice{Kind: noticeKinds[m.Kind], Rank: m.Rank, Incarnation: m.Incarnation}
	switch {
	case n.Kind == 0 || n.Rank >= job.Size || n.Rank == job.Rank && n.Kind != Ended:
		return
	case n.Kind == Joined:
		n.Card = m.Body
	default:
		n.Reason = string(m.Body)
	}
	q.add(n)
	go q.deliver()
}

func (q *notices) watch(notify func(Notice)) {
	q.mu.Lock()
	q.notify = notify
	q.mu.Unlock()
	q.deliver()
}

func (q *notices) deliver() {
	q.mu.Lock()
	if q.delivering || q.notify == nil {
		q.mu.Unlock()
		return
	}
	q.delivering = true
	for len(q.queue) > 0 {
		n, notify := q.queue[0], q.notify
		q.queue = q.queue[1:]
		q.mu.Unlock()
		notify(n)
		q.mu.Lock()
	}
	q.delivering = false
	for _, bell := range q.idle {
		bell.Ring()
	}
	q.idle = nil
	q.mu.Unlock()
}

// stop drops the notices that wait, and all later ones.
func (q *notices) stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped, q.queue = true, nil
}

// settle waits until no call of the watcher is under way.
func (q *notices) settle(ctx context.Context) error {
	q.mu.Lock()
	if !q.delivering {
		q.mu.Unlock()
		return nil
	}
	bell := q.sched.NewBell()
	q.idle = append(q.idle, bell)
	q.mu.Unlock()
	if !bell.Wait(ctx, sched.Forever) {
		return ctx.Err()
	}
	return nil
}

package pml

import "github.com/railyard-mpi/railyard/internal/match"

// postedQueue holds the receives and matched probes of one Comm that wait for a
// message. While messages arrive in the order of their receives, a plain list is
// all it takes. The first that does not moves the list into the matcher.
//
// Invariant: everything in the matcher is older than everything in the list.
type postedQueue struct {
	first, last *op
	matcher     match.Posted
}

func (q *postedQueue) empty() bool { return q.first == nil && q.matcher.Len() == 0 }

func (q *postedQueue) add(o *op) {
	if o.later = nil; q.first == nil {
		q.first = o
	} else {
		q.last.later = o
	}
	q.last = o
}

// oldest returns the oldest receive, if it is in the list.
func (q *postedQueue) oldest() *op {
	if q.matcher.Len() > 0 {
		return nil
	}
	return q.first
}

func (q *postedQueue) dropOldest() { q.first = q.first.later }

func (q *postedQueue) spill(e *Engine) {
	for ; q.first != nil; q.dropOldest() {
		q.first.entry = q.matcher.Add(&e.entries, q.first.key(), q.first.index)
	}
}

// take removes and returns the oldest receive that a message fits, or nil.
func (q *postedQueue) take(e *Engine, message match.Key) *op {
	if o := q.oldest(); o != nil && o.key().Fits(message) {
		q.dropOldest()
		return o
	}
	q.spill(e)
	if index, ok := q.matcher.Take(&e.entries, message); ok {
		return e.ops.byIndex(index)
	}
	return nil
}

func (q *postedQueue) remove(e *Engine, o *op) {
	if q.first == o {
		q.dropOldest()
		return
	}
	q.spill(e)
	q.matcher.Remove(&e.entries, o.entry)
}

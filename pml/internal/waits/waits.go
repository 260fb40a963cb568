// Package waits keeps track of where the program waits, and for what, so that a dump can tell.
// A wait is a goroutine that sleeps in a call, a loop of tests, or a select on Request.Done.
//
// Invariant: nothing here changes what the program does, and a wait that is short costs it no
// call stack.
package waits

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
)

// A Log is one engine's waits. It knows operations by their tokens.
type Log struct {
	pending func(btl.Token) bool

	blocked    []*Blocked
	spares     pool.Spares[Blocked]
	polls      polls
	selections []selection
	sweepAt    int // the number of selections at which those that are over are dropped
}

// New returns an empty log. pending reports whether an operation is yet to complete.
func New(pending func(btl.Token) bool) Log { return Log{pending: pending} }

// Blocked describes a goroutine's wait, from when it first parks until it returns.
type Blocked struct {
	Ops []btl.Token
	// Source, if not nil, gives Ops afresh whenever the log is read.
	Source Source
	// Any says that one of the operations is enough to end the wait.
	Any bool
	// Task is the operation that the goroutine works for, or 0 if it is the program's own.
	Task btl.Token

	index int // in blocked
	since time.Duration
	stack deepStack
}

// A Source lists the operations of a wait that is for too many to list each time that it parks.
type Source interface {
	AppendPending([]btl.Token) []btl.Token
}

// Block notes that the calling goroutine is about to park. The caller fills in the result,
// and gives it to Unblock when the wait is over.
func (l *Log) Block(now time.Duration) *Blocked {
	b := l.spares.Get()
	*b = Blocked{Ops: b.Ops[:0], index: len(l.blocked), since: now}
	takeStack(b.stack[:])
	l.blocked = append(l.blocked, b)
	return b
}

// Unblock ends such a wait.
func (l *Log) Unblock(b *Blocked) {
	last := l.blocked[len(l.blocked)-1]
	l.blocked[b.index] = last
	last.index = b.index
	l.blocked = l.blocked[:len(l.blocked)-1]
	b.Source = nil
	l.spares.Put(b)
}

// Blocked returns the waits of the goroutines that have parked.
func (l *Log) Blocked() []*Blocked {
	for _, b := range l.blocked {
		if b.Source != nil {
			b.Ops = b.Source.AppendPending(b.Ops[:0])
		}
	}
	return l.blocked
}

// Trim gives back the memory of the waits that are over. One may list every operation of a burst.
func (l *Log) Trim() { l.spares.Trim(0) }

// A selection is an operation whose Done channel the program has asked for.
type selection struct {
	op    btl.Token
	since time.Duration
	stack unique.Handle[Stack]
}

// Selected notes that the program has asked for an operation's Done channel.
func (l *Log) Selected(op btl.Token, now time.Duration) {
	if len(l.selections) >= l.sweepAt {
		l.sweepSelections()
	}
	var stack Stack
	takeStack(stack[:])
	l.selections = append(l.selections, selection{op, now, unique.Make(stack)})
}

func (l *Log) sweepSelections() {
	l.selections = slices.DeleteFunc(l.selections, func(s selection) bool { return !l.pending(s.op) })
	l.sweepAt = 2*len(l.selections) + 64
	if cap(l.selections) > 4*l.sweepAt {
		l.selections = slices.Clone(l.selections)
	}
}

// A Wait is a wait of the program's, with what it is for.
type Wait struct {
	Site
	Since  time.Duration
	Ops    []btl.Token
	Probes []Probe
	// Any says that one of those is enough to end the wait, Polling that it is a loop or a select,
	// and Partial that it may be for more than is listed.
	Any, Polling, Partial bool
}

// Find returns the program's waits, the longest first.
func (l *Log) Find(now time.Duration) []Wait {
	found := append(l.findBlocked(), l.findPolling(now)...)
	found = slices.DeleteFunc(found, func(w Wait) bool { return !w.ofProgram })
	slices.SortStableFunc(found, func(a, b Wait) int { return cmp.Compare(a.Since, b.Since) })
	return found
}

func (l *Log) findBlocked() (found []Wait) {
	sites := make(map[deepStack]Site)
	for _, b := range l.Blocked() {
		if b.Task != 0 {
			continue
		}
		s, known := sites[b.stack]
		if !known {
			s = siteOf(b.stack[:])
			sites[b.stack] = s
		}
		found = append(found, Wait{Site: s, Since: b.since, Ops: b.Ops, Any: b.Any})
	}
	return found
}

// findPolling makes one wait of all that is tested or selected at one line.
func (l *Log) findPolling(now time.Duration) (found []Wait) {
	places := make(map[unique.Handle[Stack]]int)
	at := func(stack unique.Handle[Stack], since time.Duration) *Wait {
		i, known := places[stack]
		if !known {
			pcs := stack.Value()
			s := siteOf(pcs[:])
			i = len(found)
			places[stack] = i
			found = append(found, Wait{Site: s, Since: since, Any: !strings.HasPrefix(s.Call, "TestAll"), Polling: true})
		}
		found[i].Since = min(found[i].Since, since)
		return &found[i]
	}
	l.sweepPolls(now)
	for _, p := range l.polls.all {
		if p.stack == (unique.Handle[Stack]{}) || !p.live(now) {
			continue
		}
		w := at(p.stack, p.since)
		w.Ops = append(w.Ops, p.ops...)
		w.Partial = now < l.polls.partialUntil
		if p.question.Comm != 0 {
			w.Probes = append(w.Probes, p.question.Probe)
		}
	}
	l.sweepSelections()
	for _, s := range l.selections {
		w := at(s.stack, s.since)
		w.Ops = append(w.Ops, s.op)
	}
	return found
}

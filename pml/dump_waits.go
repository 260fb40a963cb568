package pml

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unique"

	"github.com/railyard-mpi/railyard/btl"
)

// A Wait is a place at which the program waits: a goroutine that sleeps in a call, a
// loop of tests, or a select on Request.Done.
type Wait struct {
	// Call is the function that the program has called, such as "Allreduce" or "Test".
	Call string
	// Collective is the nonblocking collective that the call waits for, if it is one.
	Collective string
	// Comm is the communicator's name, or "" unless there is just one.
	Comm string
	// File and Line are where the program made the call. File is "" if it made none,
	// as for the Close at the end of mpi.RunLocal.
	File string
	Line int
	// Waited is how long the wait has lasted.
	Waited time.Duration
	// Peers lists the ranks in the job whose calls it waits for, in ascending order.
	Peers []int
	// Any is true if one of its operations is enough to end the wait.
	Any bool
	// Open is true if it has an operation that needs no call of a particular rank: a
	// wildcard, or a message that is under way. Moving is true in the second case.
	Open, Moving bool
	// Polling is true for a loop or a select, which may be doing other things as well.
	Polling bool
}

// String describes the wait in one line.
func (w Wait) String() string {
	s := "in " + w.Call
	if w.Collective != "" {
		s += " for " + w.Collective
	}
	if w.Comm != "" {
		s += " on " + printable(w.Comm)
	}
	if w.File != "" {
		s += fmt.Sprintf(", at %s:%d", printable(w.File), w.Line)
	}
	return s + fmt.Sprintf(", for %v", w.Waited.Round(time.Millisecond))
}

// printable quotes a name that would otherwise break its line or steer a terminal.
func printable(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(name)
	}
	return name
}

// A foundWait is a wait of the program's, with what it is for.
type foundWait struct {
	site
	since        time.Duration
	ops          []btl.Token
	probes       []pollKey
	any, polling bool
	partial      bool // it may be for more than is listed
}

// findWaits returns the program's waits, the longest first.
func (e *Engine) findWaits(now time.Duration) []foundWait {
	var found []foundWait
	sites := make(map[deepStack]site)
	for _, b := range e.waiters.blocked {
		s, known := sites[b.stack]
		if !known {
			s = siteOf(b.stack[:])
			sites[b.stack] = s
		}
		if b.task == nil {
			found = append(found, foundWait{site: s, since: b.since, ops: b.ops, any: b.need == anyOf})
		}
	}

	// All that is tested or selected at one line is one wait.
	places := make(map[unique.Handle[shortStack]]int)
	at := func(stack unique.Handle[shortStack], since time.Duration) *foundWait {
		i, known := places[stack]
		if !known {
			pcs := stack.Value()
			s := siteOf(pcs[:])
			i = len(found)
			places[stack] = len(found)
			found = append(found, foundWait{site: s, since: since, any: !strings.HasPrefix(s.call, "TestAll"), polling: true})
		}
		found[i].since = min(found[i].since, since)
		return &found[i]
	}
	e.sweepPolls(now)
	for _, p := range e.waiters.polls.all {
		if p.stack == (unique.Handle[shortStack]{}) || !p.live(now) {
			continue
		}
		w := at(p.stack, p.since)
		w.ops = append(w.ops, p.ops...)
		w.partial = now < e.waiters.polls.partialUntil
		if p.key.comm != nil {
			w.probes = append(w.probes, p.key)
		}
	}
	e.sweepSelections()
	for _, s := range e.waiters.selections.all {
		w := at(s.stack, s.since)
		w.ops = append(w.ops, s.op)
	}

	found = slices.DeleteFunc(found, func(w foundWait) bool { return !w.ofProgram })
	slices.SortStableFunc(found, func(a, b foundWait) int { return cmp.Compare(a.since, b.since) })
	return found
}

// awaitedSince returns the time since which the program has waited for each op.
func awaitedSince(waits []foundWait) map[btl.Token]time.Duration {
	since := make(map[btl.Token]time.Duration)
	for _, w := range slices.Backward(waits) {
		for _, token := range w.ops {
			since[token] = w.since
		}
	}
	return since
}

// A waitDraft gathers what a wait's operations say about it.
type waitDraft struct {
	Wait
	e           *Engine
	groups      []*group
	collectives []string
}

func (e *Engine) describeWait(w foundWait, now time.Duration) Wait {
	d := waitDraft{e: e, Wait: Wait{
		Call: w.call, File: w.file, Line: w.line, Waited: now - w.since,
		Any: w.any, Open: w.partial, Polling: w.polling,
	}}
	for _, token := range w.ops {
		if o := e.pendingOp(token); o != nil {
			d.addOp(o)
		}
	}
	for _, p := range w.probes {
		d.addPeer(p.comm, p.source)
	}
	if len(d.groups) == 1 {
		d.Comm = d.groups[0].planes[planeProgram].label()
	}
	// A blocking call may use a task too, and has been named already.
	if len(d.collectives) == 1 && d.collectives[0] != d.Call {
		d.Collective = d.collectives[0]
	}
	slices.Sort(d.Peers)
	d.Peers = slices.Compact(d.Peers)
	return d.Wait
}

func (d *waitDraft) addOp(o *op) {
	switch t := d.e.tasks.byOp[o]; {
	case t != nil:
		d.addTask(t)
	case o.comm == nil:
		d.Open = true
	case o.unmatched():
		d.addPeer(o.comm, o.rank)
	default:
		d.addGroup(o.comm.group)
		d.Open, d.Moving = true, true
	}
}

// addTask adds what a task's goroutine waits for. A collective that does not wait in the
// engine is computing, or is queued behind another.
func (d *waitDraft) addTask(t *task) {
	if name := siteOf(t.stack[:]).call; !slices.Contains(d.collectives, name) {
		d.collectives = append(d.collectives, name)
	}
	var own, others []*op
	for _, b := range d.e.waiters.blocked {
		for _, token := range b.ops {
			switch o := d.e.pendingOp(token); {
			case o == nil || o.comm == nil || b.task == nil:
			case b.task == t:
				own = append(own, o)
			case o.comm.id&planeBits == planeCollective && !b.task.op.detached:
				others = append(others, o)
			}
		}
	}
	if own == nil {
		// It is not known which of the others is the one ahead.
		own = others
		d.Any = d.Any || len(others) > 1
	}
	d.Open = d.Open || own == nil
	for _, o := range own {
		d.addOp(o)
	}
}

func (d *waitDraft) addPeer(c *Comm, rank int) {
	d.addGroup(c.group)
	if peer := c.Peer(rank); peer != Undefined {
		d.Peers = append(d.Peers, peer)
	} else {
		d.Open = true
	}
}

func (d *waitDraft) addGroup(g *group) {
	if len(d.groups) < 2 && !slices.Contains(d.groups, g) {
		d.groups = append(d.groups, g)
	}
}

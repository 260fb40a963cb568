package pml

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/waits"
)

// A Wait is a place at which the program waits: a goroutine that sleeps in a call, a
// loop of tests, or a select on Request.Done.
type Wait struct {
	// Call is the function that the program has called, such as "Allreduce" or "Test".
	Call string
	// Collective is the nonblocking collective that the call waits for, if it is one.
	Collective string
	// Algorithm is that of the collective, whether the call is one or waits for one.
	Algorithm string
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
	s += fmt.Sprintf(", for %v", w.Waited.Round(time.Millisecond))
	if w.Algorithm != "" {
		s += " (algorithm " + printable(w.Algorithm) + ")"
	}
	return s
}

// printable quotes a name that would otherwise break its line or steer a terminal.
func printable(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(name)
	}
	return name
}

// awaitedSince returns the time since which the program has waited for each op.
func awaitedSince(found []waits.Wait) map[btl.Token]time.Duration {
	since := make(map[btl.Token]time.Duration)
	for _, w := range slices.Backward(found) {
		for _, token := range w.Ops {
			since[token] = w.Since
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

	// ofTask has the ops for which each task's goroutine sleeps, once a task has been met.
	ofTask map[*task][]*op
}

func describeWait(e *Engine, w waits.Wait, now time.Duration) Wait {
	d := waitDraft{e: e, Wait: Wait{
		Call: w.Call, File: w.File, Line: w.Line, Waited: now - w.Since,
		Any: w.Any, Open: w.Partial, Polling: w.Polling,
	}}
	for _, token := range w.Ops {
		if o := e.pendingOp(token); o != nil {
			d.addOp(o)
		}
	}
	for _, p := range w.Probes {
		if c := e.comms.find(CommID(p.Comm)); c != nil {
			d.addPeer(c, p.Source)
		}
	}
	if len(d.groups) == 1 {
		d.Comm = d.groups[0].program().label()
	}
	// A blocking call may use a task too, and has been named already.
	if len(d.collectives) == 1 && d.collectives[0] != d.Call {
		d.Collective = d.collectives[0]
	}
	if len(d.collectives) != 1 {
		d.Algorithm = ""
	}
	slices.Sort(d.Peers)
	d.Peers = slices.Compact(d.Peers)
	return d.Wait
}

func (d *waitDraft) addOp(o *op) {
	switch {
	case o.task != nil:
		d.addTask(o.task)
	case o.operation != nil:
		d.addCollective(o)
	case o.comm == nil:
		d.Open = true
	case o.unmatched():
		d.addPeer(o.comm, o.rank)
	default:
		d.addGroup(o.comm.group)
		d.Open, d.Moving = true, true
	}
}

func (d *waitDraft) addName(name string) {
	if !slices.Contains(d.collectives, name) {
		d.collectives = append(d.collectives, name)
	}
}

func (d *waitDraft) addCollective(o *op) {
	what := o.operation.Describe()
	d.Algorithm = what.Algorithm
	if !o.blocking {
		d.addName(what.Name)
	} else {
		d.addName(d.Call)
	}
	if message := what.Message.o; message != nil && message.underWay() {
		d.addOp(message)
	} else {
		d.addPeer(o.comm, what.Peer)
	}
}

// addTask adds what a task's goroutine waits for. One that does not wait in the engine is computing.
func (d *waitDraft) addTask(t *task) {
	d.addName(t.stack.Call())
	if d.ofTask == nil {
		d.listTasks()
	}
	own := d.ofTask[t]
	d.Open = d.Open || own == nil
	for _, o := range own {
		d.addOp(o)
	}
}

func (d *waitDraft) listTasks() {
	d.ofTask = make(map[*task][]*op)
	for _, b := range d.e.waiters.log.Blocked() {
		owner := d.e.pendingOp(b.Task)
		for _, token := range b.Ops {
			o := d.e.pendingOp(token)
			if o == nil || o.comm == nil || owner == nil {
				continue
			}
			d.ofTask[owner.task] = append(d.ofTask[owner.task], o)
		}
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

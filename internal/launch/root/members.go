package root

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/console"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// This file admits launchers, and gives each the ranks of a machine or keeps it as a spare.

const (
	// secretGrace is how long a start goes on after a caller has had the wrong secret. If all
	// machines are there by then, the caller was none of them.
	secretGrace = 3 * time.Second
	// viewDelay gathers the changes of a View, since each goes to every launcher.
	viewDelay = 20 * time.Millisecond
	// noticeAfter is how long the first launchers are waited for before that is said.
	noticeAfter = 10 * time.Second
	// maxNamed is the most machines that a message names.
	maxNamed = 16
)

// A member is a launcher that has joined.
type member struct {
	protocol.Join
	line protocol.Line
	// machine is the number of the machine whose ranks it runs, or -1.
	machine int
	// unready counts the Plans that it has not answered. Until it has, its news is of an earlier run.
	unready int
	// lost is true once its link has ended. It keeps its machine until its ranks are sure to have gone.
	lost bool
	// since is when it joined, or zero if that was before this root first started the ranks.
	since time.Time
	// suspended is true from its SIGTSTP until the job is continued.
	suspended bool
	// leaving is true for a spare that has been told to end.
	leaving        bool
	stdout, stderr console.Source
}

func (m *member) send(message protocol.Message) { m.line.Send(protocol.Wrap(message)) }

func (m *member) String() string {
	number := m.machine
	if number < 0 {
		number = m.Launcher.Machine
	}
	if number < 0 {
		return "the launcher on " + m.Launcher.Where()
	}
	return fmt.Sprintf("machine %d (%s)", number, m.Launcher.Where())
}

// Admit takes in a launcher.
func (r *Root) Admit(join protocol.Join, line protocol.Line) {
	r.loop.Do(func() { r.admit(&member{Join: join, line: line, machine: -1}) })
}

// Hear takes a launcher's message.
func (r *Root) Hear(session uint64, message protocol.Message) {
	r.loop.Do(func() {
		if m := r.sessions[session]; m != nil && !m.lost {
			r.hear(m, message)
		}
	})
}

// Summon says that the job which this root has taken for a new one is running under a root at these addresses.
func (r *Root) Summon(addresses []string) {
	r.loop.Do(func() {
		if r.Summonable && r.over == nil {
			r.summons, r.over = addresses, protocol.Failedf("the job has another root")
			r.stop(r.over, syscall.SIGKILL)
		}
	})
}

// WrongSecret ends a start for which a machine is still missing a little later.
func (r *Root) WrongSecret(why error) {
	r.loop.After(secretGrace, func() {
		if !r.started() {
			r.stop(protocol.Failedf("the job cannot start without %s, and has refused a %w: give every launcher the same secret and release", r.missing(), why), 0)
		}
	})
}

func (r *Root) admit(m *member) {
	r.came++
	for _, old := range slices.Clone(r.members) {
		if old.Launcher.ID == m.Launcher.ID { // It has ended its ranks, and come back.
			r.remove(old, errors.New("lost touch with the root"))
		}
	}
	objection := r.objectTo(m)
	if objection != nil && r.started() {
		r.say("%v; it is turned away", objection)
		m.send(protocol.Finish{Failure: objection})
		return
	}
	r.members, r.sessions[m.Session] = append(r.members, m), m
	m.line.Pause(r.paused)
	delete(r.silent, m.Launcher.ID)
	if r.started() && r.election == nil {
		m.since = time.Now()
	}
	switch {
	case r.finished:
		r.dismiss(m, r.outcome)
	case objection != nil:
		r.stop(objection, 0)
	case r.started() && r.election == nil:
		r.fill()
		if m.machine < 0 {
			r.say("%s has joined as a spare", m.Launcher.Where())
		}
	default:
		r.fill()
	}
}

// objectTo returns why a launcher cannot be part of the job, or nil.
func (r *Root) objectTo(m *member) *protocol.Failure {
	if m.Failure != nil && !r.Spread {
		return m.Failure
	}
	if m.Failure != nil {
		return &protocol.Failure{Rank: -1, Code: m.Failure.Code, Reason: fmt.Sprintf("%v: %v", m, m.Failure)}
	}
	if len(r.members) == 0 {
		return nil
	}
	own := r.members[0]
	usage := func(format string, args ...any) *protocol.Failure {
		return protocol.Failed(protocol.CodeUsage, fmt.Errorf(format, args...))
	}
	if m.Version != own.Version {
		return usage("%v has another release of railyard than %v", m, own)
	}
	// A term that only one has, such as the checksum of a program for one kind of processor, is not compared.
	for _, theirs := range m.Terms {
		i := slices.IndexFunc(own.Terms, func(t protocol.Term) bool { return t.Name == theirs.Name })
		if i >= 0 && own.Terms[i] != theirs {
			return usage("the launchers disagree on %s: %v has %s, and %v has %s", theirs.Name, m, theirs.Value, own, own.Terms[i].Value)
		}
	}
	if n := m.Launcher.Machine; !r.started() && n >= 0 && n < len(r.machines) && r.machines[n] != nil {
		other := r.machines[n]
		if other.line.InTouch() {
			return usage("two launchers are machine %d, on %s and on %s: give each its own --machine-rank", n, other.Launcher.Where(), m.Launcher.Where())
		}
		r.remove(other, errors.New("has been started again"))
	}
	return nil
}

// fill finds launchers for the machines that have none.
func (r *Root) fill() {
	r.viewChanged()
	if r.started() && !r.Recover.StartsAgain() {
		return
	}
	var others []*member
	for _, m := range r.members {
		switch n := m.Launcher.Machine; {
		case m.machine >= 0 || m.lost || m.leaving || n == protocol.NoMachine:
		case n >= 0 && n < len(r.machines) && r.machines[n] == nil:
			r.seat(m, n)
		case r.election == nil && (r.started() || n == protocol.AnyMachine):
			others = append(others, m)
		}
	}
	vacant := r.vacant()
	if !r.started() {
		// A launcher may yet come and ask for any of the numbers, so these wait until they are enough.
		// By name, the same machines get the same ranks as last time, and find their caches.
		if len(others) < len(vacant) {
			return
		}
		slices.SortStableFunc(others[:len(vacant)], func(a, b *member) int { return cmp.Compare(a.Launcher.Where(), b.Launcher.Where()) })
	}
	for i := range min(len(others), len(vacant)) {
		r.seat(others[i], vacant[i])
	}
}

func (r *Root) seat(m *member, machine int) {
	r.machines[machine], m.machine = m, machine
	if r.started() && (r.election == nil || m.Launcher.Machine != machine) {
		r.say("%s takes over as machine %d", m.Launcher.Where(), machine)
	}
	if r.run != nil {
		r.run.seated(machine)
	}
}

func (r *Root) vacant() (numbers []int) {
	for number, m := range r.machines {
		if m == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// missing names the machines that have no launcher.
func (r *Root) missing() string {
	vacant, waiting := r.vacant(), 0
	for _, m := range r.members {
		if m.machine < 0 && m.Launcher.Machine == protocol.AnyMachine {
			waiting++
		}
	}
	if waiting > 0 && !r.started() {
		return fmt.Sprintf("%d of its %d machines", len(vacant)-waiting, len(r.machines))
	}
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(vacant[:min(len(vacant), maxNamed)]), "[]"), " ", ", ")
	switch {
	case len(vacant) == 1:
		return "machine " + list
	case len(vacant) > maxNamed:
		return fmt.Sprintf("machines %s and %d more", list, len(vacant)-maxNamed)
	}
	return "machines " + list
}

// await waits until every machine has a launcher that is in the job. It reports false if the job ends instead.
func (r *Root) await(limit time.Duration) bool {
	ready := func() bool {
		return r.over != nil || !slices.ContainsFunc(r.machines, func(m *member) bool { return m == nil || m.lost })
	}
	if !ready() {
		defer r.limitWait(limit)()
		r.loop.Until(ready)
	}
	return r.over == nil
}

// limitWait says for which machines the job waits, and ends it if any is still missing after limit.
func (r *Root) limitWait(limit time.Duration) (stop func()) {
	notice := time.Duration(0)
	if !r.started() {
		notice = noticeAfter
	}
	stopNotice := r.loop.After(notice, func() {
		if len(r.vacant()) > 0 && r.over == nil {
			r.say("waiting for a launcher for %s", r.missing())
		}
	})
	if limit == 0 {
		return stopNotice
	}
	var (
		stopLimit func()
		expire    func()
	)
	expire = func() {
		if len(r.vacant()) > 0 {
			r.stop(protocol.Failedf("no launcher has come for %s within %v", r.missing(), limit), syscall.SIGTERM)
		} else { // the wait is for one that is lost, and has yet to make way
			stopLimit = r.loop.After(limit, expire)
		}
	}
	stopLimit = r.loop.After(limit, expire)
	return func() {
		stopNotice()
		stopLimit()
	}
}

// viewChanged has the launchers told soon.
func (r *Root) viewChanged() {
	if !r.viewDue && r.started() {
		r.viewDue = true
		r.loop.After(viewDelay, r.sendView)
	}
}

// sendView tells the launchers how to go on without this root, if they are to.
func (r *Root) sendView() {
	r.viewDue = false
	if !r.Spread || r.Console != nil || r.election != nil || r.finished {
		return
	}
	view := protocol.View{History: r.history}
	for _, m := range r.members {
		l := m.Launcher
		l.Machine = m.machine
		if l.Machine < 0 {
			l.Machine = len(r.machines)
		}
		l.Addresses = l.Addresses[:min(len(l.Addresses), 2)]
		view.Launchers = append(view.Launchers, l)
	}
	r.tellAll(view)
}

func (r *Root) hear(m *member, message protocol.Message) {
	switch message := message.(type) {
	case protocol.Signalled:
		r.signalled(m, message.Signal)
	case protocol.Interrupt:
		f := message.Failure
		if m != r.members[0] {
			f = &protocol.Failure{Rank: -1, Code: f.Code, Reason: fmt.Sprintf("%v: %v", m, f)}
		}
		if !r.excusesSpare(m, message.Failure) {
			r.interrupt(f, syscall.SIGTERM)
		}
	case protocol.Call:
		r.serve(m, message)
	case protocol.Ready:
		m.unready--
	default:
		if r.run != nil && m.machine >= 0 && m.unready == 0 {
			r.run.hear(r.run.sites[m.machine], message)
		}
	}
}

// excusesSpare lets a spare go that has been told to end, and reports whether m is one. It first
// waits to see whether the whole job has been told, so that the spare then ends as the job does.
func (r *Root) excusesSpare(m *member, f *protocol.Failure) bool {
	if m.machine >= 0 || m == r.members[0] || !r.started() && m.Launcher.Machine < len(r.machines) {
		return false
	}
	r.loop.After(waveTime, func() {
		if r.over == nil && (r.run == nil || !r.run.stopping) {
			m.send(protocol.Finish{Failure: &protocol.Failure{Rank: -1, Code: f.Code, Reason: "this spare has left the job"}, Hurried: true})
		}
	})
	m.leaving = true
	return true
}

package waits

import (
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// A program waits for operations, each of which is pending until it is among done. A test file
// counts as the program's, so each wait is at a line of this one.
type program struct {
	Log
	now  time.Duration
	done map[btl.Token]bool
	// listed counts the times that a test has had to list its operations.
	listed int
}

func newProgram() *program {
	p := &program{now: time.Hour, done: make(map[btl.Token]bool)}
	p.Log = New(func(op btl.Token) bool { return !p.done[op] })
	return p
}

func request(op btl.Token) Question { return Question{First: op, Sum: op, Requests: 1} }

// fail makes a test that fails, and takes no time.
func (p *program) fail(q Question) {
	p.TestFailed(p.now, p.now, q, func(ops []btl.Token) []btl.Token {
		p.listed++
		if q.First == 0 {
			return ops
		}
		return append(ops, q.First)
	})
}

// loop goes round at one line for the given time, and tests each thing once in every 5 ms.
func (p *program) loop(d time.Duration, questions ...Question) {
	for end := p.now + d; p.now < end; {
		p.now += 5 * time.Millisecond
		for _, q := range questions {
			p.fail(q)
		}
	}
}

func (p *program) block(op btl.Token) *Blocked {
	p.now += time.Second
	b := p.Block(p.now)
	b.Ops = append(b.Ops, op)
	return b
}

// want checks the operations of each wait, and returns the waits.
func (p *program) want(t *testing.T, ops ...[]btl.Token) []Wait {
	t.Helper()
	found := p.Find(p.now)
	if !slices.EqualFunc(found, ops, func(w Wait, ops []btl.Token) bool { return slices.Equal(w.Ops, ops) }) {
		t.Fatalf("the waits are %+v, want ones for %v", found, ops)
	}
	return found
}

func TestGoroutinesThatSleepAreListedLongestFirstUntilTheyWake(t *testing.T) {
	p := newProgram()
	first, _, third := p.block(1), p.block(2), p.block(3)
	third.Any = true
	p.Unblock(first)
	found := p.want(t, []btl.Token{2}, []btl.Token{3})
	if found[0].Any || !found[1].Any || found[1].Polling || found[1].Since != p.now {
		t.Errorf("got %+v", found)
	}
	p.Unblock(third)
	p.Trim()
	p.want(t, []btl.Token{2})
}

func TestATaskThatSleepsIsNoWaitOfTheProgramAndLeavesNoTraceInTheNext(t *testing.T) {
	p := newProgram()
	task := p.block(1)
	task.Task, task.Any = 9, true
	p.want(t)
	if !slices.Equal(p.Blocked(), []*Blocked{task}) {
		t.Errorf("the blocked goroutines are %v", p.Blocked())
	}
	p.Unblock(task)
	p.block(2)
	if w := p.want(t, []btl.Token{2})[0]; w.Any {
		t.Errorf("got %+v", w)
	}
}

func TestSelectsAtOneLineAreOneWaitForWhatIsStillPending(t *testing.T) {
	p := newProgram()
	since, line := p.now, 0
	for op := range btl.Token(3) {
		p.Selected(op+1, p.now)
		line = here() - 1
		p.now += time.Second
	}
	p.Selected(4, p.now)
	p.done[2] = true
	if w := p.want(t, []btl.Token{1, 3}, []btl.Token{4})[0]; w.Since != since || w.Line != line || !w.Any || !w.Polling {
		t.Errorf("got %+v, want line %d", w, line)
	}
}

func TestSelectsThatAreOverDoNotPileUp(t *testing.T) {
	p := newProgram()
	for op := range btl.Token(2000) {
		p.Selected(op, p.now)
	}
	for op := range btl.Token(10000) {
		p.done[op] = true
		p.Selected(op, p.now)
	}
	if cap(p.selections) > 256 {
		t.Errorf("it keeps room for %d", cap(p.selections))
	}
}

func TestAShortLoopOfTestsCostsNoStackAndALongOneFew(t *testing.T) {
	p := newProgram()
	p.loop(pollSettling, request(1))
	p.want(t)
	if p.listed != 0 || !p.Polling() {
		t.Fatalf("a short loop took %d stacks, or is not followed", p.listed)
	}
	p.loop(4*pollRefresh, request(1))
	if p.listed != 4 {
		t.Errorf("a long one took %d stacks, want 4", p.listed)
	}
}

func TestALoopOfTestsIsOneWaitThatIsPartialUntilItHasSettled(t *testing.T) {
	p := newProgram()
	since, message := p.now+5*time.Millisecond, Probe{Comm: 4, Source: 1, Tag: 2}
	for _, partial := range []bool{true, false} {
		p.loop(pollGrace*3/4, request(1), request(2), Question{Probe: message})
		w := p.want(t, []btl.Token{1, 2})[0]
		if w.Since != since || !w.Polling || w.Partial != partial || !slices.Equal(w.Probes, []Probe{message}) {
			t.Errorf("got %+v", w)
		}
	}
	p.done[1] = true
	p.want(t, []btl.Token{2})
}

func TestAMessageThatIsFoundIsNoLongerWaitedFor(t *testing.T) {
	p := newProgram()
	a, b, c := Probe{Comm: 4, Tag: 1}, Probe{Comm: 4, Tag: 2}, Probe{Comm: 4, Tag: 3}
	p.loop(time.Second, Question{Probe: a}, Question{Probe: b}, Question{Probe: c})
	p.Found(a)
	p.Found(a)
	p.Found(c)
	if w := p.want(t, nil)[0]; !slices.Equal(w.Probes, []Probe{b}) {
		t.Errorf("got %+v", w)
	}
	p.Found(b)
	if p.Polling() {
		t.Error("a loop is still followed")
	}
}

func TestALoopThatPausesIsNoWaitMeanwhileAndStartsAfreshAfterALongPause(t *testing.T) {
	p := newProgram()
	for _, pause := range []time.Duration{pollLapse / 2, 2 * pollLapse} {
		p.loop(time.Second, request(1))
		since := p.want(t, []btl.Token{1})[0].Since
		p.now += pause
		if pause < pollLapse {
			p.want(t)
		}
		p.loop(time.Second, request(1))
		if w := p.want(t, []btl.Token{1})[0]; (w.Since == since) != (pause < pollLapse) {
			t.Errorf("after a pause of %v a wait since %v is one since %v", pause, since, w.Since)
		}
	}
}

func TestALoopOverTooManyRequestsIsPartialUntilSomeComplete(t *testing.T) {
	p := newProgram()
	var questions []Question
	var ops []btl.Token
	for op := range btl.Token(maxPolls + 1) {
		questions = append(questions, request(op+1))
		ops = append(ops, op+1)
	}
	for i, want := range [][]btl.Token{ops[:maxPolls], ops[1:]} {
		p.loop(2*pollGrace, questions[i:]...)
		if w := p.want(t, want)[0]; w.Partial != (i == 0) {
			t.Errorf("with %d requests Partial is %v", len(questions[i:]), w.Partial)
		}
		p.done[1] = true
	}
}

func TestOnlyGapsThatAreLongEnoughToComputeInCountAsTimeBetweenTests(t *testing.T) {
	p := newProgram()
	p.fail(request(1))
	_, before := p.FailedTests()
	for _, requests := range []int{1, 1000} {
		p.now += 100 * time.Microsecond
		p.fail(Question{First: 1, Requests: requests})
	}
	if count, between := p.FailedTests(); count != 3 || between-before != 100*time.Microsecond {
		t.Errorf("it counts %d tests, with %v between them", count, between-before)
	}
}

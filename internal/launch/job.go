package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
	"github.com/railyard-mpi/railyard/internal/launch/status"
	"github.com/railyard-mpi/railyard/internal/trace"
)

const (
	// childLinger is how long the children of a rank that has ended may go on
	// writing its output.
	childLinger = 250 * time.Millisecond
	// leftDelay gathers Left notices. Ranks mostly leave together, and telling
	// each of each would cost the square of their number.
	leftDelay = 20 * time.Millisecond
	// outputPatience is how long a job that was told to end, and whose ranks
	// have, waits for a reader of its output.
	outputPatience = time.Second
)

// A job is the state of the loop. Other goroutines change it only through tell.
type job struct {
	*Config
	program        *program
	guard          *guard
	secret         []byte
	pmi            *pmi.Server
	timeline       *trace.Writer // nil unless one is wanted
	restarts       int           // before this job
	hangUps        hangUps
	stdout, stderr *sink
	events         chan func()
	done           chan struct{}

	// wanted asks for replacements. It has room for one of each rank.
	wanted chan birth

	ranks    []*rank // the latest process of each rank started so far
	spawning int     // orders to start ranks that have not been carried out
	alive    int     // ranks that have not exited
	writing  int     // goroutines that still have output to write
	fence    fence
	leavers  []byte // Left notices not yet sent
	verdict  verdict
	replays  replays
	inquiry  *inquiry // the one under way, if any
	stall    stall

	stopSpawning context.CancelFunc
	// ending is the signal that the ranks were last sent to end them, or 0.
	ending syscall.Signal
	// hurried is true once the job has been told from outside to end.
	hurried bool
	// stopping is true once it has been asked to save and stop.
	stopping  bool
	began     time.Time
	launched  time.Time // when the first run of the job began
	input     *stdin
	inquiries inquiries // if there is Status
}

func newJob(c *Config, p *program, g *guard) *job {
	j := &job{
		Config: c, program: p, guard: g, secret: control.NewSecret(), pmi: pmi.NewServer(c.Ranks),
		hangUps: recordHangUps(), events: make(chan func(), 64), done: make(chan struct{}),
		wanted: make(chan birth, c.Ranks), fence: newFence(c.Ranks), spawning: 1, began: time.Now(),
		replays: replays{deaths: make(map[int]*Failure)}, stall: newStall(c.Patience, c.Ranks),
	}
	j.stdout, j.stderr = newSinks(c.Stdout, c.Stderr, func(err error) { j.tell(func() { j.outputFailed(err) }) })
	return j
}

// tell has the loop call event.
func (j *job) tell(event func()) {
	select {
	case j.events <- event:
	case <-j.done:
	}
}

// after has the loop call event later, if the job lasts that long.
func (j *job) after(d time.Duration, event func()) *time.Timer {
	return time.AfterFunc(d, func() { j.tell(event) })
}

func (j *job) run(ctx context.Context) *Failure {
	defer j.release()
	if ctx.Err() != nil {
		return cancelled(ctx)
	}
	spawnCtx, stop := context.WithCancel(context.Background())
	defer stop()
	j.stopSpawning = stop
	go j.spawn(spawnCtx)

	defer context.AfterFunc(ctx, func() { j.tell(func() { j.interrupt(cancelled(ctx), syscall.SIGTERM) }) })()
	if j.Timeout > 0 {
		timedOut := &Failure{Rank: -1, Code: CodeTimeout, Reason: fmt.Sprintf("the job timed out after %v", j.Timeout)}
		defer j.after(time.Until(j.launched.Add(j.Timeout)), func() { j.reportAndInterrupt(timedOut, syscall.SIGTERM) }).Stop()
	}
	rounds := time.NewTimer(j.stall.interval)
	defer rounds.Stop()
	var impatient <-chan time.Time
	for j.spawning > 0 || j.alive > 0 || j.writing > 0 {
		if j.hurried && j.spawning == 0 && j.alive == 0 && impatient == nil {
			impatient = time.After(j.Grace + outputPatience)
		}
		select {
		case event := <-j.events:
			event()
		case s := <-j.Signals:
			j.signalled(s)
		case reply := <-j.inquiries:
			j.inquire(func(report status.Report) { reply <- report })
		case <-rounds.C:
			j.watch()
			rounds.Reset(j.stall.interval)
		case <-impatient:
			return j.result()
		}
	}
	f := j.result()
	if f != nil {
		j.stderr.endLine() // so that the caller can report on a line of its own
	}
	return f
}

func (j *job) release() {
	close(j.done)
	for _, r := range j.ranks {
		r.group.sweep()
		r.control.Close()
	}
	j.hangUps.close()
}

func (j *job) broadcast(message []byte) {
	for _, r := range j.ranks {
		if !r.left && !r.exited && !r.late {
			r.outbox.Send(message)
		}
	}
}

func (j *job) started(r *rank) {
	if r.tries == 0 {
		j.ranks = append(j.ranks, r)
	} else {
		j.ranks[r.number] = r
	}
	j.alive++
	j.writing++
	if j.ending != 0 {
		r.end(j.ending)
	} else if j.fence.answer != nil && !r.late {
		r.outbox.Send(j.fence.answer)
	}
	go j.attend(r)
}

func (j *job) spawned(f *Failure) {
	j.spawning--
	if f != nil {
		j.failWith(f)
	}
}

func (j *job) carded(r *rank, card []byte) {
	if r.late {
		j.rejoin(r, card)
	} else {
		j.fence.arrive(r.number, card, j.broadcast)
	}
}

// leave hears that a rank has closed. That is in good order unless it has been given up.
func (j *job) leave(r *rank) {
	if r.left || r.givenUp != "" {
		return
	}
	r.left = true
	defer j.excuse(r)
	j.retire(r, "left")
	j.fence.abandon(r, control.LeftEarly, j.broadcast)
	j.pmi.Break(&Failure{Rank: r.number, Reason: "has left"})
	if j.leavers == nil {
		j.after(leftDelay, func() {
			j.broadcast(j.leavers)
			j.leavers = nil
		})
	}
	j.leavers = control.Message{Kind: control.Left, Rank: r.number, Incarnation: r.incarnation}.Append(j.leavers)
}

func (j *job) aborted(r *rank, code int, reason string) {
	if r.spared && r.failure == nil && r.givenUp == "" {
		r.failure = &Failure{Rank: r.number, Code: abortCode(code), Reason: control.Aborted(code, reason)}
		if j.Recover == RecoverReplay && code == control.CodeNoReplay {
			j.refuse(r, cmp.Or(control.Reason(reason), "no reason was given"))
		} else {
			j.fail(r)
		}
	}
	r.outbox.Send(control.Message{Kind: control.Abort}.Append(nil))
}

// givenUp kills a rank that another has given up. It may be stopped, and would then hold up
// the job, or come back to one that has gone on without it. Of two that give each other up,
// the one that is heard first stays. A rank may also say so of itself.
func (j *job) givenUp(by *rank, m control.Message) {
	if m.Rank >= len(j.ranks) || by.givenUp != "" || j.ending != 0 {
		return
	}
	if r := j.ranks[m.Rank]; r.incarnation == m.Incarnation && !r.exited && !r.left && r.givenUp == "" {
		r.givenUp = cmp.Or(control.Reason(string(m.Body)), "it was given up")
		r.group.signal(syscall.SIGKILL)
	}
}

func (j *job) exited(r *rank, how syscall.WaitStatus, err error) {
	r.exited = true
	j.alive--
	defer j.excuse(r)
	ending := describeExit(r.number, how, err)
	switch {
	case r.givenUp != "":
		ending.Code, ending.Reason, r.erred = 1, "was ended, since "+r.givenUp, ""
	case r.erred != "":
		ending.Code, ending.Reason = cmp.Or(ending.Code, 1), "failed: "+r.erred
	}
	if r.left && (ending.Code == control.CodeStopped || ending.Code == control.CodeHalted) {
		r.stopped = ending.Code
	}
	if ending.Code != 0 && r.stopped == 0 && r.spared && r.failure == nil {
		r.failure, r.struck = ending, struckDown(how)
	}
	if j.ending != 0 {
		r.linger <- j.Grace
		return
	}
	r.linger <- childLinger
	switch {
	case r.failure != nil && j.Recover == RecoverReplay && !j.hurried:
		j.died(r)
	case r.failure != nil && (r.left || j.Recover != RecoverContinue):
		j.fail(r)
	case r.failure != nil:
		r.group.sweep() // What is declared dead must be, even behind a wrapper.
		j.verdict.outlive(r)
		r.epilogue = "the job goes on"
		if j.Lost != nil {
			j.Lost(r.failure)
		}
		j.announceDeath(r, ending.Reason)
	case !r.left:
		j.retire(r, control.Vanished)
		if j.ending == 0 {
			j.announceDeath(r, control.Vanished)
		}
	}
}

func (j *job) announceDeath(r *rank, how string) {
	j.fence.abandon(r, how, j.broadcast)
	j.broadcast(control.Message{Kind: control.Died, Rank: r.number, Incarnation: r.incarnation, Body: []byte(how)}.Append(nil))
}

// drained hears that a rank's output is out. Word of its loss comes after that.
func (j *job) drained(r *rank) {
	if r.epilogue == "" {
		j.writing--
		return
	}
	go func() {
		j.stderr.write(&source{}, fmt.Appendf(nil, "railyard: %v; %s\n", r.failure, r.epilogue))
		j.tell(func() { j.writing-- })
	}()
}

// fail ends the job because of r's failure. Ranks that were already on their way
// out are left to finish, since one of them may have failed first.
func (j *job) fail(r *rank) {
	if j.ending != 0 {
		return
	}
	suspects := []*rank{r}
	if j.Recover != RecoverContinue {
		suspects = j.departing(r)
	} else if b := j.fence.breaker; b != nil {
		suspects = []*rank{b, r}
	}
	j.verdict.suspect(suspects)
	j.end(syscall.SIGTERM, suspects...)
}

// failWith ends the job with a failure that is beyond doubt.
func (j *job) failWith(f *Failure) {
	j.verdict.impose(f)
	j.end(syscall.SIGTERM)
}

// interrupt ends the job for a reason from outside.
func (j *job) interrupt(f *Failure, s syscall.Signal) {
	j.verdict.impose(f)
	j.hurried = true
	j.end(s)
}

// end signals all ranks but the spared, and kills all after the grace.
func (j *job) end(s syscall.Signal, spare ...*rank) {
	if j.ending != 0 {
		return
	}
	j.ending = s
	j.stopSpawning()
	skip := make(map[*rank]bool, len(spare))
	for _, r := range spare {
		skip[r] = true
	}
	for _, r := range j.ranks {
		if !skip[r] {
			r.end(s)
		}
	}
	j.after(j.Grace, j.kill)
}

func (j *job) kill() {
	j.ending = syscall.SIGKILL
	for _, r := range j.ranks {
		r.end(syscall.SIGKILL)
	}
}

// end signals a rank. Whatever becomes of it then is no failure of its own.
func (r *rank) end(s syscall.Signal) {
	r.spared = false
	if r.saving != 0 && s == syscall.SIGTERM {
		s = syscall.SIGKILL // it would try to save, and it is too late for that
	}
	r.group.signal(s)
}

func (j *job) signalled(received os.Signal) {
	s, ok := received.(syscall.Signal)
	switch {
	case !ok:
	case endsJob(s) && j.ending != 0:
		// Only a second Ctrl-C is impatience: timeout(1) and others send SIGTERM twice.
		j.hurried = true
		if s == syscall.SIGINT {
			j.kill()
		}
	case s == syscall.SIGTERM && j.askToStop():
	case s == syscall.SIGQUIT:
		j.reportAndInterrupt(interrupted(s), s)
	case endsJob(s):
		j.interrupt(interrupted(s), s)
	default:
		for _, r := range j.ranks {
			r.group.signal(s)
		}
		if s == syscall.SIGTSTP {
			suspend()
		}
	}
}

func (j *job) outputFailed(err error) {
	code := 1
	if errors.Is(err, syscall.EPIPE) {
		code = codeSignalBase + int(syscall.SIGPIPE)
	}
	j.interrupt(failed(code, fmt.Errorf("the job's output cannot be written: %w", err)), syscall.SIGTERM)
}

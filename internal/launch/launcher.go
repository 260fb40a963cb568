package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/console"
	"github.com/railyard-mpi/railyard/internal/launch/guard"
	"github.com/railyard-mpi/railyard/internal/launch/loop"
	"github.com/railyard-mpi/railyard/internal/launch/machine"
	"github.com/railyard-mpi/railyard/internal/launch/meet"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/launch/status"
)

const (
	// outputPatience is how long a reader of standard error can hold up an order, or the end of a
	// job that has been told to end.
	outputPatience = time.Second
	// killTime bounds the wait for ranks that have been sent SIGKILL.
	killTime = 5 * time.Second
)

// A launcher follows a root, which may be its own. Only its loop touches it.
type launcher struct {
	*Config
	loop    *loop.Loop
	closed  chan struct{}
	program *program
	guard   *guard.Guard
	door    *meet.Door // nil without a Team
	join    protocol.Join

	stdout, stderr *console.Sink
	input          *console.Input
	said           chan struct{} // closed once the launcher's last line is out
	saying         int           // its lines that are not

	// line leads to the root, or is nil. lastWord is how that has ended.
	line     protocol.Line
	lastWord protocol.Message
	run      *machine.Run // nil between runs
	view     *protocol.View
	// doubts is true if it has lost that View's root without seeing its process end.
	doubts bool
	calls  calls
	// stopSearch ends the search for a root, while there is one.
	stopSearch context.CancelCauseFunc
	// ending is true once the job is not to be started again, and told once this launcher has been
	// told from outside to end.
	ending, told bool
	suspending   bool
}

func newLauncher(c *Config) *launcher {
	l := &launcher{Config: c, loop: loop.New(), closed: make(chan struct{}), said: make(chan struct{})}
	close(l.said)
	l.stdout, l.stderr = console.NewSinks(c.Stdout, c.Stderr, l.outputFailed)
	l.input = console.NewInput(c.Stdin, c.Recover.StartsAgain(), l.closed)
	l.join.Version = protocol.Version
	l.join.Launcher.Host, _ = os.Hostname() // it is only for messages
	if t := c.Team; t != nil {
		l.join.Launcher.Machine, l.join.Quiet = t.Machine, t.Complete || t.Guest
	}
	return l
}

func (l *launcher) close() {
	close(l.closed)
	if l.door != nil {
		l.door.Close()
	}
}

// serve takes part in the job, and returns how that has ended.
func (l *launcher) serve(ctx context.Context) *Failure {
	if ctx.Err() != nil {
		return cancelled(ctx)
	}
	defer context.AfterFunc(ctx, func() { l.loop.Do(func() { l.interrupt(cancelled(ctx)) }) })()
	go func() {
		for {
			select {
			case s := <-l.Signals:
				l.loop.Do(func() { l.signalled(s) })
			case <-l.closed:
				return
			}
		}
	}()
	if l.Status {
		// A job runs as well unseen.
		if stop, err := status.Serve(l.report); err == nil {
			defer stop()
		}
	}
	if t := l.Team; t != nil && t.Complete && t.Machine != 0 {
		go l.input.Drain()
	}
	f := l.takePart()
	if f != nil {
		l.queue(l.stderr.EndLine) // so that the caller can report on a line of its own
	}
	l.loop.Until(func() bool { return l.saying == 0 || l.told })
	l.loop.Within(outputPatience, func() bool { return l.saying == 0 })
	return f
}

// A lostRoot stands for the last word of a root that has said none.
type lostRoot struct {
	protocol.Message
	why error
}

// follow obeys a root until its last word, and returns that. None of this launcher's ranks is left by then.
func (l *launcher) follow(open func(hear func(protocol.Message), ended func(error)) protocol.Line) protocol.Message {
	following := true
	hear := func(m protocol.Message) {
		l.loop.Do(func() {
			if following {
				l.obey(m)
			}
		})
	}
	l.lastWord = nil
	l.line = open(hear, func(why error) { hear(lostRoot{why: why}) })
	l.loop.Until(func() bool { return l.lastWord != nil })
	line := l.line
	following, l.line = false, nil
	l.calls.fail()
	if run := l.run; run != nil {
		l.run = nil
		run.Release()
		l.loop.Within(killTime, run.Empty)
	}
	line.Close()
	return l.lastWord
}

func (l *launcher) obey(order protocol.Message) {
	switch m := order.(type) {
	case protocol.Finish, protocol.Elsewhere, lostRoot:
		l.lastWord = m
	case protocol.View:
		l.view, l.doubts = &m, false
	case protocol.Say:
		l.print(m.Text)
	case protocol.Reply:
		l.calls.answer(m)
	case protocol.Suspend:
		if l.suspending {
			l.suspending = false
			suspend()
		}
	case protocol.Plan:
		l.begin(m)
	case protocol.Signal:
		if m.Signal == syscall.SIGTSTP || m.Signal == syscall.SIGCONT {
			l.line.Pause(m.Signal == syscall.SIGTSTP)
		}
	case protocol.Final:
		l.ending = true
	}
	if l.run != nil {
		l.run.Obey(order)
	}
}

func (l *launcher) begin(plan protocol.Plan) {
	if l.Placed != nil {
		l.Placed()
	}
	c := machine.Config{
		Path: l.program.path, Args: append([]string{l.program.name}, l.Args...), Env: l.Env, LauncherEnv: l.LauncherEnv,
		Nodes: l.Nodes, Recover: l.Recover, Grace: l.Grace, Tag: l.Tag, Bind: l.Bind,
		Guard: l.guard, Stdout: l.stdout, Stderr: l.stderr, Input: ownInput{l.input}, Loop: l.loop, Report: l.send, Trace: l.trace,
	}
	if l.Team.isGuest() {
		// The root reports a failure of its own streams.
		c.Stdout, c.Stderr = console.NewSinks(rootOutput{l, protocol.Stdout}, rootOutput{l, protocol.Stderr}, func(error) {})
		c.Input = rootInput{launcher: l}
	}
	l.run = machine.Begin(c, plan)
}

func (l *launcher) send(m protocol.Message) {
	if l.line != nil {
		l.line.Send(protocol.Wrap(m))
	}
}

func (l *launcher) signalled(received os.Signal) {
	s, ok := received.(syscall.Signal)
	switch {
	case !ok:
		return
	case protocol.EndsJob(s):
		l.toldToEnd(protocol.Interrupted(s))
	case s == syscall.SIGTSTP && l.line == nil:
		suspend()
	case s == syscall.SIGTSTP || s == syscall.SIGCONT:
		l.suspending = s == syscall.SIGTSTP
	}
	l.send(protocol.Signalled{Signal: s})
}

// interrupt ends the job for a reason of this launcher's own.
func (l *launcher) interrupt(f *Failure) {
	l.toldToEnd(f)
	l.send(protocol.Interrupt{Failure: f})
}

// toldToEnd sees to it that the launcher ends with f if it has no root that can end the job.
func (l *launcher) toldToEnd(f *Failure) {
	if l.stopSearch != nil {
		l.stopSearch(f)
	}
	if l.told {
		return
	}
	l.told, l.ending = true, true
	var check func(silent bool)
	check = func(silent bool) {
		switch {
		case l.line == nil:
		case silent && !l.line.InTouch():
			l.lastWord = protocol.Finish{Failure: f.And("the root does not answer")}
		default:
			now := !l.line.InTouch()
			l.loop.After(time.Second, func() { check(now) })
		}
	}
	check(false)
}

func (l *launcher) outputFailed(err error) {
	code := 1
	if errors.Is(err, syscall.EPIPE) {
		code = protocol.CodeSignalBase + int(syscall.SIGPIPE)
	}
	l.loop.Do(func() { l.interrupt(protocol.Failed(code, fmt.Errorf("the job's output cannot be written: %w", err))) })
}

// say prints a line of the launcher's own.
func (l *launcher) say(format string, args ...any) {
	l.print("railyard: " + fmt.Sprintf(format, args...) + "\n")
}

func (l *launcher) print(text string) {
	l.queue(func() { l.stderr.Write(&console.Source{}, []byte(text)) })
}

// queue has a write to standard error follow the last. It should precede what the next order
// makes the ranks print, but a reader that has stalled must not hold that order up for long.
func (l *launcher) queue(write func()) {
	before, done := l.said, make(chan struct{})
	patience := outputPatience
	select {
	case <-before:
	default:
		patience = 0
	}
	l.said = done
	l.saying++
	go func() {
		<-before
		write()
		close(done)
		l.loop.Do(func() { l.saying-- })
	}()
	select {
	case <-done:
	case <-time.After(patience):
	}
}

// suspend does what SIGTSTP would have done if it were not caught.
func suspend() { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) }

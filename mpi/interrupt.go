package mpi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// codeInterrupted is what a shell reports of a process that SIGINT has killed.
	codeInterrupted = 128 + int(syscall.SIGINT)
	// interruptSpread is how long one Ctrl-C may take to reach every rank. A rank does nothing
	// that its peers could see until then, or one that has not had it would take that for a
	// failure. A second SIGINT in that time is a launcher's copy of the first.
	interruptSpread = 100 * time.Millisecond
	// interruptPatience is how long an interrupted function has to return.
	interruptPatience = 5 * time.Second
)

var errInterrupted = errors.New("interrupted by SIGINT")

// catchInterrupts returns a context that Ctrl-C ends, and a function that stops catching it.
func (p *process) catchInterrupts() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	interrupts := make(chan os.Signal, 1)
	if !signal.Ignored(os.Interrupt) { // as it is for a shell's background job
		signal.Notify(interrupts, os.Interrupt)
	}
	go func() {
		for range interrupts {
			if ctx.Err() != nil {
				os.Exit(codeInterrupted)
			}
			if !p.interrupted.Load() {
				p.interrupt(cancel)
			}
		}
	}()
	return ctx, func() {
		signal.Stop(interrupts)
		close(interrupts)
	}
}

// interrupt answers the first Ctrl-C.
func (p *process) interrupt(cancel context.CancelCauseFunc) {
	p.interrupted.Store(true)
	// A launcher that has not had the Ctrl-C itself sends SIGTERM when the first rank ends.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	time.AfterFunc(interruptSpread, func() {
		// If only this rank was interrupted, the launcher must hear of it before the others fail
		// of the calls that it withdraws. The launcher then leaves this rank its grace.
		if p.launcherReports && !continues(p.rt.life.Settings()) {
			p.rt.life.TellAbort(codeInterrupted, errInterrupted)
		}
		cancel(errInterrupted)
	})
	time.AfterFunc(interruptPatience, func() {
		p.report(fmt.Errorf("%w, and its function has not returned in %v: have it watch its context", errInterrupted, interruptPatience))
		os.Exit(codeInterrupted)
	})
}

// unlessInterrupted makes fn fail after a Ctrl-C, so that the rank does not leave as if its work
// were done.
func (p *process) unlessInterrupted(fn func(context.Context, *Comm) error) func(context.Context, *Comm) error {
	if fn == nil {
		return nil
	}
	return func(ctx context.Context, world *Comm) error {
		if err := fn(ctx, world); err != nil || !p.interrupted.Load() {
			return err
		}
		return errInterrupted
	}
}

// exitInterrupted ends a rank whose function has returned err after a Ctrl-C.
func (p *process) exitInterrupted(ctx context.Context, err error) {
	<-ctx.Done()
	p.exiting.Lock()
	if !followsFromInterrupt(err) {
		printStack(err)
		p.report(err)
	}
	p.rt.life.LeaveInterrupted(codeInterrupted, errInterrupted)
	os.Exit(codeInterrupted)
}

// followsFromInterrupt reports whether err tells only that this rank or another has stopped.
func followsFromInterrupt(err error) bool {
	if _, panicked := errors.AsType[*panicError](err); panicked {
		return false
	}
	for _, echo := range []error{errInterrupted, context.Canceled, ErrPeerFailed, ErrPeerClosed, ErrRevoked} {
		if errors.Is(err, echo) {
			return true
		}
	}
	return err == nil
}

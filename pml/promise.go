package pml

import (
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// This file has the requests that stand for something other than one message or one task.
//
// A promise counts what it waits for: its maker's word, and each request that it has been put
// after. It is done when none is left, or as soon as one has failed. No goroutine runs for it, so
// a wait for one makes progress as a wait for a message does.

// opPromised is an op's share of a promise.
type opPromised struct {
	parts int  // the requests that it still waits for
	kept  bool // its maker has given its word
}

// Promise returns a request that is complete once Keep has been called for it.
func (private) Promise(e *Engine) Request {
	e.enter()
	defer e.unlock()
	if e.closer.begun {
		return failed(e.errorOf("Promise", e.closer.closed()))
	}
	e.onUnrepeatable("the program makes a promise")
	o := e.newOp(opPromise, nil, Undefined, Undefined)
	o.status = nullStatus
	o.state.Run()
	return o.request()
}

// enterPromise locks the engine of a promise that is not done, and returns its op, or else nil.
// The promise may have been detached.
func (r Request) enterPromise() *op {
	if r.o == nil {
		return nil
	}
	r.o.e.enter()
	o := r.openPromise()
	if o == nil {
		r.o.e.unlock()
	}
	return o
}

func (r Request) openPromise() *op {
	if o := r.current(); o != nil && o.kind == opPromise && o.is(opstate.Running) {
		return o
	}
	return nil
}

// After has a promise wait for a request too, which it does not spend.
func (private) After(promise, part Request) {
	if part.o == nil || promise.o == nil {
		return
	}
	if part.o.e != promise.o.e {
		promise.afterForeign(part)
		return
	}
	o := promise.enterPromise()
	if o == nil {
		return
	}
	defer o.e.unlock()
	switch {
	case o.kept || part == promise:
		o.advancePromise(o.e.errorOf("After", errPromiseMisused))
	case !part.spent():
		o.extras().parts++
		part.o.notePeek()
		part.o.whenDone(func(_ Status, err error) {
			if o := promise.openPromise(); o != nil {
				o.parts--
				o.advancePromise(err)
			}
		})
	}
}

// afterForeign is After for a request of another engine. One that was refused has an engine of its
// own, and is complete.
func (r Request) afterForeign(part Request) {
	_, done, err := private{}.Peek(part)
	if !done {
		err = r.o.e.errorOf("After", errPromiseMisused)
	}
	if o := r.enterPromise(); o != nil {
		o.advancePromise(err)
		o.e.unlock()
	}
}

var errPromiseMisused = errs.Invalid("a promise can only be put after other requests of its own rank, and only before Complete")

// Keep gives the word that a promise waits for, which fails if err is not nil. Only the first call counts.
func (private) Keep(promise Request, err error) {
	o := promise.enterPromise()
	if o == nil {
		return
	}
	defer o.e.unlock()
	if !o.kept {
		o.extras().kept = true
		o.advancePromise(err)
	}
}

// advancePromise completes a promise if err is not nil, or if it waits for nothing more.
func (o *op) advancePromise(err error) {
	if err != nil || o.kept && o.parts == 0 {
		o.err = err
		o.complete()
	}
}

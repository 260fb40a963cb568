package fabric

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// batch is the most completions that one read returns.
const batch = 64

// A Completion is the end of an operation.
type Completion struct {
	// Context is that of the operation's Buffer. For an error it may be
	// anything, since a provider also reports those of injects and its own.
	Context uintptr
	// Size is the length of a received message.
	Size int
	Err  error
}

// openQueues opens the completion queue, with a descriptor to sleep on if that is wanted and can
// be had, and the event queue if that is wanted.
func (e *Endpoint) openQueues() error {
	l := e.library
	open := func(wait uint32) error {
		attr := fiCQAttr{size: uintptr(e.options.Operations), format: fiCQFormatMsg, waitObj: wait}
		return l.check("fi_cq_open", call(e.domain.ops.cqOpen, at(e.domain), uintptr(unsafe.Pointer(&attr)), at(&e.cq), 0))
	}
	if e.options.Sleeps && open(fiWaitFD) == nil {
		var fd int32
		if call(e.cq.fid.ops.control, at(e.cq), fiGetwait, uintptr(unsafe.Pointer(&fd))) == 0 {
			e.waitFD = int(fd)
		}
	} else if err := open(fiWaitNone); err != nil {
		return err
	}
	e.opened = append(e.opened, &e.cq.fid)
	if !e.options.Events {
		return nil
	}
	attr := fiEQAttr{waitObj: fiWaitNone}
	if err := l.check("fi_eq_open", call(e.fabric.ops.eqOpen, at(e.fabric), uintptr(unsafe.Pointer(&attr)), at(&e.eq), 0)); err != nil {
		return err
	}
	e.opened = append(e.opened, &e.eq.fid)
	return nil
}

// NextEvent takes an error that belongs to no operation, or returns nil if there is none.
func (e *Endpoint) NextEvent() error {
	if e.eq == nil {
		return nil
	}
	var event fiEQErrEntry
	if call(e.eq.ops.readerr, at(e.eq), uintptr(unsafe.Pointer(&event)), 0) <= 0 {
		return nil
	}
	return e.library.failure("event", Code(max(event.err, -event.err)))
}

// Completions makes progress, and returns what has completed. The slice is good
// until the next call. An error means that the queue itself has failed.
func (e *Endpoint) Completions() ([]Completion, error) {
	e.yielder.polled()
	e.args[0], e.args[1], e.args[2] = at(e.cq), at(&e.entries), batch
	switch n := e.invoke(e.cq.ops.read, 3); {
	case n >= 0:
		for i, entry := range e.entries[:n] {
			e.completed[i] = Completion{Context: entry.opContext, Size: int(entry.len)}
		}
		return e.completed[:n], nil
	case Code(-n) == unix.EAGAIN || Code(-n) == unix.EINTR:
		return nil, nil
	case Code(-n) == available:
		return e.readFailure()
	default:
		return nil, e.library.check("fi_cq_read", n)
	}
}

// readFailure takes the error that is blocking the queue.
func (e *Endpoint) readFailure() ([]Completion, error) {
	f := &e.failed
	*f = fiCQErrEntry{}
	if err := e.library.check("fi_cq_readerr", call(e.cq.ops.readerr, at(e.cq), at(f), 0)); err != nil {
		if errors.Is(err, ErrAgain) {
			err = nil
		}
		return nil, err
	}
	// Some providers give the code with its sign.
	failure := e.library.failure("completion", Code(max(f.err, -f.err)))
	if f.provErrno != 0 && max(f.provErrno, -f.provErrno) != int32(failure.Code) {
		scratch := make([]byte, 256)
		detail := fetch[byte](e.cq.ops.strerror, at(e.cq), uintptr(f.provErrno), f.errData, uintptr(unsafe.Pointer(&scratch[0])), uintptr(len(scratch)-1))
		failure.text += " (" + goString(detail) + ")"
	}
	e.completed[0] = Completion{Context: f.opContext, Err: failure}
	return e.completed[:1], nil
}

// WaitDescriptor returns a descriptor that becomes readable when there is work
// after a successful TryWait, if the provider has one.
func (e *Endpoint) WaitDescriptor() (fd int, ok bool) { return e.waitFD, e.waitFD >= 0 }

// TryWait returns nil if it is safe to sleep on the descriptor, and ErrAgain if
// there is work to do first.
func (e *Endpoint) TryWait() error {
	e.args[0], e.args[1], e.args[2] = at(e.fabric), at(&e.cq), 1
	return e.library.check("fi_trywait", e.invoke(e.fabric.ops.trywait, 3))
}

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

// openQueue opens a queue with a descriptor to sleep on or, failing that, one
// without.
func (e *Endpoint) openQueue(size int) error {
	open := func(wait uint32) error {
		attr := fiCQAttr{size: uintptr(size), format: fiCQFormatMsg, waitObj: wait}
		return e.library.check("fi_cq_open", call(e.domain.ops.cqOpen, at(e.domain), uintptr(unsafe.Pointer(&attr)), at(&e.cq), 0))
	}
	if open(fiWaitFD) != nil {
		return open(fiWaitNone)
	}
	var fd int32
	if call(e.cq.fid.ops.control, at(e.cq), fiGetwait, uintptr(unsafe.Pointer(&fd))) == 0 {
		e.waitFD = int(fd)
	}
	return nil
}

// Completions makes progress, and returns what has completed. The slice is good
// until the next call. An error means that the queue itself has failed.
func (e *Endpoint) Completions() ([]Completion, error) {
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

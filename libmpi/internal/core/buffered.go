package core

import (
	"cmp"
	"math"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/scratch"
	"github.com/railyard-mpi/railyard/mpi"
)

// An attachedBuffer is what the program has attached for its buffered sends. It only sets how much
// they may hold. The copies are in the library's own memory, so there are no gaps between them.
//
// The lock of the library's messages guards it, but for used.
type attachedBuffer struct {
	addr abi.Addr
	size int // as the program gave it
	room int
	used atomic.Int64
	// sent comes after every send that has outlasted its call. It is zero while there has been none.
	sent mpi.Promise
}

// Bsend is MPI_Bsend, MPI_Ibsend and MPI_Bsend_init.
func (l *Library) Bsend(addr abi.Addr, count int, t *Datatype, dest, tag int, c *Comm, form Form) error {
	to, err := c.envelopeTo(dest, tag)
	if err != nil {
		return err
	}
	s := bufferedSend{l: l, comm: c, addr: addr, count: count, t: t, to: to}
	if to.peer == mpi.ProcNull {
		s.size, err = t.packedSize(count)
	} else {
		s.size, err = checkBuffer(addr, count, t)
	}
	switch {
	case err != nil:
		return err
	case form.blocking():
		return s.send()
	}
	r, err := l.newRequest(c)
	if err != nil {
		return err
	}
	r.activity = new(s)
	return l.launch(r, form)
}

// A bufferedSend is the activity of a buffered send, which is complete as soon as it has started.
type bufferedSend struct {
	l           *Library
	comm        *Comm
	addr        abi.Addr
	count, size int
	t           *Datatype
	to          envelope
}

func (s *bufferedSend) start() (mpi.Request, error)        { return mpi.Request{}, s.send() }
func (*bufferedSend) finish(mpi.Status, error)             {}
func (*bufferedSend) cancel(*Request) error                { return nil }
func (*bufferedSend) abandon(l *Library, r *Request) error { return l.discard(r) }
func (*bufferedSend) free() error                          { return nil }

func (*bufferedSend) report(status *abi.Status) error {
	describeNothing(status)
	return nil
}

func (s *bufferedSend) send() error {
	if s.to.peer == mpi.ProcNull {
		return nil
	}
	ms, cost := &s.l.messages, min(s.size, math.MaxInt-abi.BSEND_OVERHEAD)+abi.BSEND_OVERHEAD
	b, err := ms.reserve(s.comm, cost)
	if err != nil {
		return err
	}
	held, err := scratch.Get(s.size)
	release := func(mpi.Status, error) {
		held.Release()
		b.used.Add(-int64(cost))
	}
	if err != nil {
		release(mpi.Status{}, nil)
		return err
	}
	s.t.Pack(held.Bytes, s.addr, s.count)
	sending := mpi.Isend(s.comm.mpi, held.Bytes, s.to.peer, s.to.tag)
	_, done, err := sending.Peek()
	if done {
		_, _, _ = sending.Test() // this only spends it
		release(mpi.Status{}, nil)
		return err
	}
	ms.mu.Lock()
	if b.sent == (mpi.Promise{}) {
		b.sent = s.l.rt.NewPromise()
	}
	b.sent.After(sending)
	ms.mu.Unlock()
	sending.Free(release)
	return nil
}

// reserve takes room in the buffer of a communicator, or else in that of the process.
func (ms *messages) reserve(c *Comm, cost int) (*attachedBuffer, error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	b := cmp.Or(ms.attached[c], ms.attached[nil])
	if b == nil {
		return nil, fault.New(abi.ERR_BUFFER, "no buffer is attached: call MPI_Buffer_attach first")
	}
	if cost > b.room-int(b.used.Load()) {
		b.makeProgress() // earlier sends may have finished unseen
	}
	if used := int(b.used.Load()); cost > b.room-used {
		return nil, fault.New(abi.ERR_BUFFER, "the send needs %d bytes of the attached buffer, and %d of its %d are in use; attach a larger one, or MPI_BUFFER_AUTOMATIC",
			cost, used, b.room)
	}
	b.used.Add(int64(cost))
	return b, nil
}

func (b *attachedBuffer) makeProgress() {
	_, _, _ = b.sent.Request().Peek() // the next flush reports a failure
}

// seal returns a request for the sends so far, which no later one joins.
func (b *attachedBuffer) seal() mpi.Request {
	sent := b.sent
	b.sent = mpi.Promise{}
	sent.Complete(nil)
	return sent.Request()
}

// BufferAttach is MPI_Buffer_attach.
func (l *Library) BufferAttach(addr abi.Addr, size int) error {
	return l.CommAttachBuffer(nil, addr, size)
}

// CommAttachBuffer is MPI_Comm_attach_buffer. Here and below, a nil c stands for the process.
func (l *Library) CommAttachBuffer(c *Comm, addr abi.Addr, size int) error {
	b := &attachedBuffer{addr: addr, size: size, room: size}
	switch {
	case addr == abi.BUFFER_AUTOMATIC:
		b.size, b.room = 0, math.MaxInt
	case size < 0:
		return fault.New(abi.ERR_ARG, "a buffer cannot have %d bytes", size)
	case addr == 0 && size > 0:
		return fault.New(abi.ERR_BUFFER, "the buffer is NULL")
	}
	ms := &l.messages
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.attached[c] != nil {
		return fault.New(abi.ERR_BUFFER, "a buffer is attached already: detach it first")
	}
	ms.attached[c] = b
	return nil
}

// BufferDetach is MPI_Buffer_detach.
func (l *Library) BufferDetach(out abi.Addr, size abi.Int) error {
	return l.CommDetachBuffer(nil, out, size)
}

// CommDetachBuffer is MPI_Comm_detach_buffer. With no buffer attached it gives NULL and 0.
func (l *Library) CommDetachBuffer(c *Comm, out abi.Addr, size abi.Int) error {
	if out == 0 {
		return abi.Null("buffer_addr")
	}
	b, sent := l.messages.detach(c)
	*abi.At[abi.Addr](out) = b.addr
	size.Set(b.size)
	_, err := sent.Wait(l.ctx)
	return err
}

// detach takes a buffer away, and returns it with a request for its sends.
func (ms *messages) detach(c *Comm) (*attachedBuffer, mpi.Request) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	b := ms.attached[c]
	if b == nil {
		return &attachedBuffer{}, mpi.Request{}
	}
	delete(ms.attached, c)
	return b, b.seal()
}

// dropBuffer forgets the buffer of a communicator that is going. Its sends go on.
func (l *Library) dropBuffer(c *Comm) {
	_, sent := l.messages.detach(c)
	sent.Free(nil)
}

// dropBuffers forgets them all.
func (l *Library) dropBuffers() {
	ms := &l.messages
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, b := range ms.attached {
		b.seal().Free(nil)
	}
	clear(ms.attached)
}

// BufferFlush is MPI_Buffer_flush.
func (l *Library) BufferFlush() error { return l.CommFlushBuffer(nil) }

// CommFlushBuffer is MPI_Comm_flush_buffer.
func (l *Library) CommFlushBuffer(c *Comm) error {
	_, err := l.flushBuffer(c).Wait(l.ctx)
	return err
}

// BufferIflush is MPI_Buffer_iflush.
func (l *Library) BufferIflush(out *abi.Request) error { return l.CommIflushBuffer(nil, out) }

// CommIflushBuffer is MPI_Comm_iflush_buffer.
func (l *Library) CommIflushBuffer(c *Comm, out *abi.Request) error {
	var on *handling
	if c != nil {
		on = c.errors.snapshot()
	}
	return l.submitAccess(out, on, steps{onStart: func() (mpi.Request, error) { return l.flushBuffer(c), nil }})
}

// flushBuffer returns a request for the sends that are in a buffer now.
func (l *Library) flushBuffer(c *Comm) mpi.Request {
	ms := &l.messages
	ms.mu.Lock()
	defer ms.mu.Unlock()
	b := ms.attached[c]
	if b == nil {
		return mpi.Request{}
	}
	sent := b.seal()
	if _, done, _ := sent.Peek(); !done { // the next flush waits for these too
		b.sent = l.rt.NewPromise()
		b.sent.After(sent)
	}
	return sent
}

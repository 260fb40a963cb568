package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/mpi"
)

// Send is MPI_Send, MPI_Isend and MPI_Send_init, and their ready forms.
func (l *Library) Send(addr abi.Addr, count int, t *Datatype, dest, tag int, c *Comm, form Form) error {
	return l.send(false, addr, count, t, dest, tag, c, form)
}

// Ssend is MPI_Ssend, MPI_Issend and MPI_Ssend_init.
func (l *Library) Ssend(addr abi.Addr, count int, t *Datatype, dest, tag int, c *Comm, form Form) error {
	return l.send(true, addr, count, t, dest, tag, c, form)
}

func (l *Library) send(synchronous bool, addr abi.Addr, count int, t *Datatype, dest, tag int, c *Comm, form Form) error {
	to, err := c.envelopeTo(dest, tag)
	if err != nil {
		return err
	}
	b, err := messageBuffer(addr, count, t, to)
	if err != nil {
		return err
	}
	if !form.blocking() {
		r, err := l.newRequest(c)
		if err != nil {
			b.Release()
			return err
		}
		r.send = send{comm: c.mpi, buffer: b, to: to, synchronous: synchronous}
		r.activity = &r.send
		return l.launch(r, form)
	}
	b.Pack()
	if synchronous {
		err = mpi.Ssend(l.ctx, c.mpi, b.Bytes, to.peer, to.tag)
	} else {
		err = mpi.Send(l.ctx, c.mpi, b.Bytes, to.peer, to.tag)
	}
	b.Release()
	return err
}

// messageBuffer returns the buffer of a send or a receive, which has not been packed. That of one with
// MPI_PROC_NULL is empty, and its address may be anything.
func messageBuffer(addr abi.Addr, count int, t *Datatype, e envelope) (Buffer, error) {
	if e.peer == mpi.ProcNull {
		_, err := t.packedSize(count)
		return Buffer{}, err
	}
	return recvBuffer(addr, count, t)
}

// A send is the activity of a standard or synchronous send.
type send struct {
	comm        *mpi.Comm
	buffer      Buffer
	to          envelope
	synchronous bool
	err         error
}

func (s *send) start() (mpi.Request, error) {
	s.buffer.Pack()
	if s.synchronous {
		return mpi.Issend(s.comm, s.buffer.Bytes, s.to.peer, s.to.tag), nil
	}
	return mpi.Isend(s.comm, s.buffer.Bytes, s.to.peer, s.to.tag), nil
}

func (s *send) finish(_ mpi.Status, err error) { s.err = err }

func (s *send) report(status *abi.Status) error {
	describeNothing(status)
	return unlessCancelled(status, s.err)
}

// cancel succeeds unless the message has left already, as a short one that is not synchronous has.
//
// A program that has sent to itself may look once, and receive the message if it is not yet cancelled.
// So that is settled here, by one pass of progress for the withdrawal and one for its answer.
func (s *send) cancel(r *Request) error {
	r.pending.Cancel()
	if s.to.peer == s.comm.Rank() {
		for range 2 {
			_, _, _ = r.pending.Peek() // the request keeps its outcome
		}
	}
	return nil
}

func (s *send) abandon(l *Library, r *Request) error {
	b := s.buffer
	s.buffer = Buffer{}
	r.pending.Free(func(mpi.Status, error) { b.Release() })
	return l.discard(r)
}

func (s *send) free() error {
	s.buffer.Release()
	return nil
}

package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// Probe is MPI_Probe.
func (l *Library) Probe(source, tag int, c *Comm, status *abi.Status) error {
	from, err := c.envelopeFrom(source, tag)
	if err != nil {
		return err
	}
	s, err := mpi.Probe[byte](l.ctx, c.mpi, from.peer, from.tag)
	describe(status, s)
	return err
}

// Iprobe is MPI_Iprobe.
func (l *Library) Iprobe(source, tag int, c *Comm, flag abi.Int, status *abi.Status) error {
	from, err := c.envelopeFrom(source, tag)
	if err != nil {
		return err
	}
	s, found, err := mpi.Iprobe[byte](c.mpi, from.peer, from.tag)
	flag.SetBool(found)
	if found {
		describe(status, s)
	}
	return err
}

// A Message is one that a matched probe has taken.
type Message struct {
	comm    *Comm // held; nil for MPI_MESSAGE_NO_PROC
	matched mpi.Message[byte]
}

// Mprobe is MPI_Mprobe.
func (l *Library) Mprobe(source, tag int, c *Comm, out *abi.Message, status *abi.Status) error {
	from, err := c.envelopeFrom(source, tag)
	if err != nil {
		return err
	}
	matched, s, err := mpi.Mprobe[byte](l.ctx, c.mpi, from.peer, from.tag)
	describe(status, s)
	if err != nil {
		return err
	}
	return l.newMessage(c, matched, s, out)
}

// Improbe is MPI_Improbe.
func (l *Library) Improbe(source, tag int, c *Comm, flag abi.Int, out *abi.Message, status *abi.Status) error {
	from, err := c.envelopeFrom(source, tag)
	if err != nil {
		return err
	}
	matched, s, found, err := mpi.Improbe[byte](c.mpi, from.peer, from.tag)
	flag.SetBool(found)
	if !found {
		*out = abi.MESSAGE_NULL
		return err
	}
	describe(status, s)
	return l.newMessage(c, matched, s, out)
}

func (l *Library) newMessage(c *Comm, matched mpi.Message[byte], s mpi.Status, out *abi.Message) error {
	if s.Source == mpi.ProcNull {
		*out = abi.MESSAGE_NO_PROC
		return nil
	}
	h, err := l.messages.table.Add(&Message{c, matched})
	if err != nil {
		return err
	}
	c.hold()
	*out = h
	return nil
}

// Mrecv is MPI_Mrecv.
func (l *Library) Mrecv(addr abi.Addr, count int, t *Datatype, h *abi.Message, status *abi.Status) error {
	var request abi.Request
	if err := l.Imrecv(addr, count, t, h, nonblocking(&request)); err != nil {
		return err
	}
	return l.Wait(&request, status)
}

// Imrecv is MPI_Imrecv. After a bad argument the message can still be received.
func (l *Library) Imrecv(addr abi.Addr, count int, t *Datatype, h *abi.Message, form Form) error {
	m, from := &Message{}, envelope{peer: mpi.ProcNull}
	if *h != abi.MESSAGE_NO_PROC {
		m, from = l.messages.table.Get(*h), envelope{}
	}
	if m == nil {
		return fault.New(abi.ERR_REQUEST, "%#x is no message, or has been received", *h)
	}
	r, err := l.newRequest(m.comm)
	if err != nil {
		return err
	}
	v := &r.receive
	r.activity, v.matched = v, m.matched
	v.buffer, err = messageBuffer(addr, count, t, from)
	if err != nil {
		err = r.raise(err)
		_ = l.discard(r) // only a generalized request can fail at that
		return err
	}
	l.messages.table.Remove(*h)
	if m.comm != nil {
		m.comm.release() // the request holds it now
	}
	*h = abi.MESSAGE_NULL
	return l.launch(r, form)
}

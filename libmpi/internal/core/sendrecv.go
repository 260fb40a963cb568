package core

import (
	"cmp"
	"context"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/scratch"
	"github.com/railyard-mpi/railyard/mpi"
)

// An exchange is a send and a receive at once, and the activity of MPI_Isendrecv.
type exchange struct {
	comm     *mpi.Comm
	to, from envelope
	out, in  Buffer
	// outgoing is the bytes to send: those of out, or of spare if the receive could overwrite them.
	outgoing []byte
	spare    *scratch.Space

	sending, receiving mpi.Request
	status             mpi.Status
	err                error
}

// A side is the arguments of one half of an exchange.
type side struct {
	addr      abi.Addr
	count     int
	t         *Datatype
	peer, tag int
}

// prepare checks the arguments and packs the message. If it succeeds, free must follow.
func (x *exchange) prepare(c *Comm, out, in side) (err error) {
	x.comm = c.mpi
	x.to, err = c.envelopeTo(out.peer, out.tag)
	if err != nil {
		return err
	}
	x.from, err = c.envelopeFrom(in.peer, in.tag)
	if err != nil {
		return err
	}
	x.out, err = messageBuffer(out.addr, out.count, out.t, x.to)
	if err != nil {
		return err
	}
	x.out.Pack()
	x.outgoing = x.out.Bytes
	x.in, err = messageBuffer(in.addr, in.count, in.t, x.from)
	if err == nil && overlap(x.outgoing, x.in.Bytes) {
		err = x.sendFromCopy()
	}
	if err != nil {
		x.release()
	}
	return err
}

func (x *exchange) sendFromCopy() (err error) {
	x.spare, err = scratch.Get(len(x.outgoing))
	if err == nil {
		copy(x.spare.Bytes, x.outgoing)
		x.outgoing = x.spare.Bytes
	}
	return err
}

func overlap(a, b []byte) bool {
	i, j := abi.AddrOf(a), abi.AddrOf(b)
	return max(i, j) < min(i.Add(len(a)), j.Add(len(b)))
}

func (x *exchange) release() {
	x.out.Release()
	x.in.Release()
	x.spare.Release()
}

// Sendrecv is MPI_Sendrecv.
func (l *Library) Sendrecv(sendAddr abi.Addr, sendCount int, sendType *Datatype, dest, sendTag int,
	recvAddr abi.Addr, recvCount int, recvType *Datatype, source, recvTag int, c *Comm, status *abi.Status,
) error {
	var x exchange
	err := x.prepare(c, side{sendAddr, sendCount, sendType, dest, sendTag}, side{recvAddr, recvCount, recvType, source, recvTag})
	if err != nil {
		return err
	}
	s, err := mpi.Sendrecv(l.ctx, c.mpi, x.outgoing, x.to.peer, x.to.tag, x.in.Bytes, x.from.peer, x.from.tag)
	err = unpackReceived(&x.in, s, err)
	x.release()
	describe(status, s)
	return err
}

// SendrecvReplace is MPI_Sendrecv_replace.
func (l *Library) SendrecvReplace(addr abi.Addr, count int, t *Datatype, dest, sendTag, source, recvTag int, c *Comm, status *abi.Status) error {
	return l.Sendrecv(addr, count, t, dest, sendTag, addr, count, t, source, recvTag, c, status)
}

// Isendrecv is MPI_Isendrecv.
func (l *Library) Isendrecv(sendAddr abi.Addr, sendCount int, sendType *Datatype, dest, sendTag int,
	recvAddr abi.Addr, recvCount int, recvType *Datatype, source, recvTag int, c *Comm, form Form,
) error {
	x := new(exchange)
	err := x.prepare(c, side{sendAddr, sendCount, sendType, dest, sendTag}, side{recvAddr, recvCount, recvType, source, recvTag})
	if err != nil {
		return err
	}
	r, err := l.newRequest(c)
	if err != nil {
		x.release()
		return err
	}
	r.activity = x
	return l.launch(r, form)
}

// IsendrecvReplace is MPI_Isendrecv_replace.
func (l *Library) IsendrecvReplace(addr abi.Addr, count int, t *Datatype, dest, sendTag, source, recvTag int, c *Comm, form Form) error {
	return l.Isendrecv(addr, count, t, dest, sendTag, addr, count, t, source, recvTag, c, form)
}

func (x *exchange) start() (mpi.Request, error) {
	x.receiving = mpi.Irecv(x.comm, x.in.Bytes, x.from.peer, x.from.tag)
	x.sending = mpi.Isend(x.comm, x.outgoing, x.to.peer, x.to.tag)
	return promiseOf(x.comm.Runtime(), x.receiving, x.sending), nil
}

// remainder takes the outcome of the pending request, which ends as soon as one half has failed. As in
// MPI_Sendrecv, the send then goes on, and the receive is withdrawn. It returns a request for a half
// that is still under way, if one is.
func (x *exchange) remainder(err error) (rest mpi.Request, remains bool) {
	if err != nil && x.err == nil {
		x.err = err
		x.receiving.Cancel()
	}
	if x.err == nil {
		return rest, false
	}
	for _, half := range []mpi.Request{x.receiving, x.sending} {
		if _, done, _ := half.Peek(); !done {
			return promiseOf(x.comm.Runtime(), half), true
		}
	}
	return rest, false
}

// promiseOf returns a request that waits for others, and spends none of them.
func promiseOf(rt *mpi.Runtime, requests ...mpi.Request) mpi.Request {
	promise := rt.NewPromise()
	for _, r := range requests {
		promise.After(r)
	}
	promise.Complete(nil)
	return promise.Request()
}

// finish comes when both halves have ended.
func (x *exchange) finish(mpi.Status, error) {
	status, recvErr := x.receiving.Wait(context.Background())
	_, sendErr := x.sending.Wait(context.Background())
	x.status, x.err = status, unpackReceived(&x.in, status, cmp.Or(x.err, recvErr, sendErr))
}

func (x *exchange) report(status *abi.Status) error {
	describe(status, x.status)
	return x.err
}

func (*exchange) cancel(*Request) error {
	return fault.New(abi.ERR_REQUEST, "the request of MPI_Isendrecv cannot be cancelled, since one half may have taken effect")
}

func (x *exchange) abandon(l *Library, r *Request) error {
	out, spare := x.out, x.spare
	x.sending.Free(func(mpi.Status, error) {
		out.Release()
		spare.Release()
	})
	l.freeReceive(x.receiving, x.in)
	r.pending.Free(nil)
	*x = exchange{}
	return l.discard(r)
}

func (x *exchange) free() error {
	x.release()
	return nil
}

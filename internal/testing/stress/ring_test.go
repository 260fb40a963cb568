package stress

import (
	"errors"

	"github.com/railyard-mpi/railyard/mpi"
)

// ringLength is how many messages each rank of a ring passes on.
const ringLength = 60

// In a ring, the ranks shift messages by Sendrecv with contexts that expire, and go by
// the error to know which half is done.
type ring struct{ ledger }

func (r *ring) play(s *stage) {
	a := s.newActor()
	for a.going() {
		sending, receiving := len(a.record.delivered()) < ringLength, a.record.taken() < ringLength
		if !sending && !receiving {
			break
		}
		a.dawdle()
		switch {
		case !receiving:
			a.send(a.ctx, standard, a.right(), 0, a.size())
		case !sending:
			a.recv(a.ctx, a.left(), mpi.AnyTag)
		default:
			r.shift(a)
		}
	}
	r.close(s)
}

func (*ring) shift(a *actor) {
	ctx, cancel := a.expiring()
	defer cancel()
	sent, out := a.compose("Sendrecv", a.right(), 0, a.size())
	in, finish := a.expect(a.left(), mpi.AnyTag, a.longest())
	status, err := mpi.Sendrecv(ctx, a.comm, out, a.right(), sent.tag, in, a.left(), mpi.AnyTag)
	a.shelf.put(out)
	both := a.happened(ctx, false, err)
	sent.delivered = both || errors.Is(err, mpi.ErrSent)
	finish(status, both || errors.Is(err, mpi.ErrReceived))
}

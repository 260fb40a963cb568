package stress

import (
	"bytes"
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
)

// haulPieces makes a haul longer than a connection's buffers, and than one poll's copying.
const haulPieces = 32

// A haul is one very long message to a rank that freezes while it moves. Its send is
// cancelled, so the stack has to take the buffer back from a transport in mid-copy.
type haul struct {
	*stage
	side *mpi.Comm // out of reach of the scene's wildcards
}

// newHaul is collective.
func newHaul(s *stage) haul {
	side, err := s.comm.Dup(s.ctx)
	s.must(err)
	return haul{s, side}
}

func (haul) contents() []byte {
	pieces := make([][]byte, haulPieces)
	for i := range pieces {
		pieces[i] = contents(uint32(i), maxSize)
	}
	return slices.Concat(pieces...)
}

// prepare waits for the receive to be posted, and returns a function that makes the send.
// That calls meanwhile, cancels the send, and tells the receiver its outcome.
func (h haul) prepare(dest int) (send func(meanwhile func())) {
	buf := h.contents()
	_, err := mpi.Recv[byte](h.ctx, h.side, nil, dest, 0)
	h.must(err)
	return func(meanwhile func()) {
		r := mpi.Isend(h.side, buf, dest, 0)
		meanwhile()
		r.Cancel()
		_, err := r.Wait(h.ctx)
		clear(buf)
		h.must(mpi.Bsend(h.ctx, h.side, []bool{h.happened(h.ctx, true, err)}, dest, 1))
	}
}

func (h haul) receive(source int) {
	buf, sent := make([]byte, haulPieces*maxSize), []bool{false}
	r := mpi.Irecv(h.side, buf, source, 0)
	h.must(mpi.Send[byte](h.ctx, h.side, nil, source, 0))
	_, err := mpi.Recv(h.ctx, h.side, sent, source, 1)
	h.must(err)
	r.Cancel() // too late if the message was sent, since it came first
	_, err = r.Wait(h.ctx)
	switch arrived := h.happened(h.ctx, true, err); {
	case arrived != sent[0]:
		h.must(errors.New("the two ends of a very long message disagree on whether it was delivered"))
	case arrived && !bytes.Equal(buf, h.contents()):
		h.must(errors.New("a very long message is damaged"))
	}
}

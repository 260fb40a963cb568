package stress

import (
	"context"
	"encoding/binary"

	"github.com/railyard-mpi/railyard/mpi"
)

const (
	// idSize is the length of the id with which a message begins.
	idSize = 4
	// A message that is too short for that has the tag shortTags plus its id.
	shortTags = 1 << 24
	// lastTag marks the last message of a scene.
	lastTag = shortTags - 1
)

// compose records a message that is about to be sent, and returns its buffer.
func (a *actor) compose(call string, dest, tag, size int) (*send, []byte) {
	id := messageID(a.id<<numberBits) + messageID(len(a.record.sends))
	buf := a.shelf.take(size)
	copy(buf, contents(uint32(id), size))
	if size < idSize {
		tag = shortTags + int(id)
	} else {
		binary.LittleEndian.PutUint32(buf, uint32(id))
	}
	s := &send{message: message{id, a.comm.Rank(), dest, tag, size}, call: call}
	a.record.sends = append(a.record.sends, s)
	return s, buf
}

type (
	blockingSend struct {
		name string
		call func(context.Context, *mpi.Comm, []byte, int, int) error
	}
	nonblockingSend struct {
		name string
		call func(*mpi.Comm, []byte, int, int) mpi.Request
	}
)

var (
	standard, synchronous, buffered = blockingSend{"Send", mpi.Send[byte]}, blockingSend{"Ssend", mpi.Ssend[byte]}, blockingSend{"Bsend", mpi.Bsend[byte]}

	istandard, isynchronous = nonblockingSend{"Isend", mpi.Isend[byte]}, nonblockingSend{"Issend", mpi.Issend[byte]}
	ibuffered               = nonblockingSend{"Ibsend", mpi.Ibsend[byte]}
)

func (a *actor) send(ctx context.Context, mode blockingSend, dest, tag, size int) {
	s, buf := a.compose(mode.name, dest, tag, size)
	err := mode.call(ctx, a.comm, buf, dest, s.tag)
	a.shelf.put(buf)
	s.delivered = a.happened(ctx, false, err)
}

func (a *actor) isend(mode nonblockingSend, dest, tag, size int) pending {
	s, buf := a.compose(mode.name, dest, tag, size)
	return pending{request: mode.call(a.comm, buf, dest, s.tag), finish: func(_ mpi.Status, happened bool) {
		a.shelf.put(buf)
		s.delivered = happened
	}}
}

// sendSomehow tries to send from one message to the most that is given. next describes each.
func (a *actor) sendSomehow(most int, next func() (dest, tag, size int)) {
	ctx, cancel := a.either(a.ctx)
	defer cancel()
	if a.random.IntN(2) == 0 {
		dest, tag, size := next()
		a.send(ctx, pick(a.random, standard, standard, standard, synchronous, buffered), dest, tag, size)
		return
	}
	var batch []pending
	for range 1 + a.random.IntN(most) {
		dest, tag, size := next()
		batch = append(batch, a.isend(pick(a.random, istandard, istandard, istandard, istandard, isynchronous, ibuffered), dest, tag, size))
	}
	a.dawdle()
	a.await(ctx, batch)
}

// delivered returns the actor's messages whose sends have succeeded.
func (r *record) delivered() (messages []message) {
	for _, s := range r.sends {
		if s.delivered {
			messages = append(messages, s.message)
		}
	}
	return messages
}

package pml

import (
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/encoding/crc"
)

// This file moves the checksums of a long message to times when its two ends
// would otherwise be idle.

// earlySums holds the checksums of the first chunks of one send. On a network
// the sender is the bottleneck, and the only time that it has to spare is while
// it waits for the answer to its announcement.
type earlySums struct {
	send btl.Token
	chunking
	known uint64
	sums  [4]uint32
}

// sumEarly sums chunks of a send that has just been announced, until the answer
// comes.
func (e *Engine) sumEarly(o *op) {
	p, s := o.peer, &e.out.early
	if path := p.route.Best(); path == nil || !e.checks(path) || o.region != nil {
		return
	}
	s.send, s.chunking, s.known = o.token(), p.cut(len(o.buf)), 0
	for s.known < min(s.count(), uint64(len(s.sums))) && o.state == stateAnnounced {
		s.sums[s.known] = crc.Sum(o.buf[s.offset(s.known):][:s.length(s.known)])
		s.known++
		e.progress()
	}
}

// of returns the checksum of a frame's payload, if it is one of those chunks.
func (s *earlySums) of(h header, lender *op, size int) (sum uint32, known bool) {
	if h.kind() != kindChunk || lender == nil || lender.token() != s.send {
		return 0, false
	}
	i := h.u64(atIndex)
	if i >= s.known || int(h.u32(atChunkSize)) != s.chunk || size != s.length(i) {
		return 0, false
	}
	return s.sums[i], true
}

// A partialSum is the checksum of the first bytes of a chunk that is being
// placed. The receiver waits between reads, but the whole of the last chunk's
// sum would come after the last.
type partialSum struct {
	index  uint64
	length int // 0 if it is of no chunk
	sum    uint32
}

// sumPart takes the bytes of a chunk that are in place so far. Of chunks that
// arrive side by side, only one is summed in this way.
func (t *pull) sumPart(index uint64, stored []byte) {
	s := &t.partial
	if s.length == 0 || t.verified.has(s.index) {
		*s = partialSum{index: index}
	}
	if s.index == index && len(stored) > s.length {
		s.sum = crc.Update(s.sum, stored[s.length:])
		s.length = len(stored)
	}
}

// sumRest returns the checksum of a chunk that is all in place.
func (t *pull) sumRest(index uint64, chunk []byte) uint32 {
	s := t.partial
	if s.index != index {
		return crc.Sum(chunk)
	}
	t.partial = partialSum{}
	return crc.Update(s.sum, chunk[s.length:])
}

package transfer

import "github.com/railyard-mpi/railyard/internal/encoding/crc"

// This file moves the checksums of a long message to times when its two ends would
// otherwise be idle.

// earlySums holds the checksums of the first chunks of one send. On a network the sender is
// the bottleneck, and the only time that it has to spare is while it waits for the answer to
// its announcement.
type earlySums struct {
	send *Send
	chunking
	known uint64
	sums  [4]uint32
}

// SumEarly sums the next chunk of a send that waits for its answer, and reports whether
// there was one that is worth it.
func (s *Send) SumEarly() bool {
	p, early := s.peer, &s.peer.endpoint.early
	if early.send != s {
		if path := p.conn.Route().Best(); path == nil || !p.conn.Checks(path) || s.memory != nil {
			return false
		}
		*early = earlySums{send: s, chunking: p.chunking(len(s.buf))}
	}
	i := early.known
	if i >= min(early.count(), uint64(len(early.sums))) {
		return false
	}
	early.sums[i] = crc.Sum(s.buf[early.offset(i):][:early.length(i)])
	early.known++
	return true
}

// of returns the checksum of a chunk, if it is one of those.
func (e *earlySums) of(t *push, i uint64) (sum uint32, known bool) {
	if e.send != t.send || i >= e.known || t.chunk != e.chunk || t.length(i) != e.length(i) {
		return 0, false
	}
	return e.sums[i], true
}

// An offeredSum is the checksum of the chunk that a transfer has last offered to a path. A full
// path refuses nearly every chunk once, and it would otherwise be summed again.
type offeredSum struct {
	offset, length int
	sum            uint32
}

// of returns the checksum of the chunk at an offset of the transfer.
func (s *offeredSum) of(offset int, chunk []byte) uint32 {
	if s.offset != offset || s.length != len(chunk) {
		*s = offeredSum{offset, len(chunk), crc.Sum(chunk)}
	}
	return s.sum
}

// A partialSum is the checksum of the first bytes of a chunk that is being placed. The
// receiver is idle between reads. Without it, all of the last chunk would be summed after the
// last read, while the program waits.
type partialSum struct {
	index  uint64
	length int // 0 if it is of no chunk
	sum    uint32
}

// SumSoFar sums the first bytes of a wanted chunk, which are in place and will not change.
// Of chunks that arrive side by side, only one is summed in this way.
func (c Placement) SumSoFar(stored int) {
	s := &c.pull.partial
	if s.length == 0 || c.pull.verified.has(s.index) {
		*s = partialSum{index: c.index}
	}
	if s.index == c.index && stored > s.length {
		s.sum = crc.Update(s.sum, c.Dst[s.length:stored])
		s.length = stored
	}
}

// Sum returns the checksum of a wanted chunk that is all in place.
func (c Placement) Sum() uint32 {
	s := c.pull.partial
	if s.index != c.index {
		return crc.Sum(c.Dst)
	}
	c.pull.partial = partialSum{}
	return crc.Update(s.sum, c.Dst[s.length:])
}

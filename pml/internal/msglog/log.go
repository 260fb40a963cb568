// Package msglog keeps the messages that a rank has sent, so that it can send them
// again to a peer's replacement. It is not safe for concurrent use.
package msglog

import (
	"encoding/binary"
	"slices"
)

// A Record is one message.
type Record struct {
	// Serial counts the records of a log. Append sets it.
	Serial uint64
	// Comm and Epoch name the message's lane, and Number is its place there.
	Comm, Number uint64
	Epoch        uint32
	// Digest sums up the lane, as far as this message.
	Digest         uint32
	Tag, Signature uint32
	// Needs is how many of the sender's outcomes must be safe before it may leave.
	Needs   uint64
	Payload []byte
}

// headerSize is what a record takes besides its payload.
const headerSize = 56

// A Log holds the records for one peer in the order in which they were appended,
// with a cursor at the first that the peer has not been given.
type Log struct {
	pool     *Pool
	segments []*Segment
	serial   uint64
	// The cursor is a segment's index and an offset in it. It is at the end of a
	// segment only if that is the last.
	at, offset int
}

// New returns an empty log.
func New(pool *Pool) *Log { return &Log{pool: pool} }

// Append copies a record, whose epoch is no less than the last's. It returns the
// serial, and the bytes by which the log has grown. Even with an error, which says
// that the pool is over its budget, the record is in the log.
func (l *Log) Append(r *Record) (serial uint64, grown int, err error) {
	need := headerSize + len(r.Payload)
	s := l.last()
	if s == nil || s.epoch != r.Epoch || need > len(s.memory)-s.end {
		previous := 0
		if s != nil {
			previous = s.end
			s.seal()
		}
		s, err = l.pool.take(need, previous)
		s.epoch, l.segments = r.Epoch, append(l.segments, s)
	}
	l.serial++
	b := s.memory[s.end:s.end]
	for _, word := range [...]uint64{
		l.serial, r.Comm, r.Number, r.Needs, uint64(len(r.Payload)), uint64(r.Epoch)<<32 | uint64(r.Digest), uint64(r.Tag)<<32 | uint64(r.Signature),
	} {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	s.end += len(append(b, r.Payload...))
	l.settle()
	return l.serial, need, err
}

func (l *Log) last() *Segment {
	if len(l.segments) == 0 {
		return nil
	}
	return l.segments[len(l.segments)-1]
}

// settle moves the cursor off the end of a segment that has a successor.
func (l *Log) settle() {
	for l.at+1 < len(l.segments) && l.offset == l.segments[l.at].end {
		l.segments[l.at].rest()
		l.at, l.offset = l.at+1, 0
	}
}

// Exhausted reports whether the cursor is at the end.
func (l *Log) Exhausted() bool { return len(l.segments) == 0 || l.offset == l.segments[l.at].end }

// Peek returns the record at the cursor, which must not be at the end. Its payload
// lies in the segment, and must not be changed.
func (l *Log) Peek() (Record, *Segment) {
	s := l.segments[l.at]
	b := s.memory[l.offset:]
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(b[8*i:]) }
	end := headerSize + word(4)
	return Record{
		Serial: word(0), Comm: word(1), Number: word(2), Needs: word(3), Payload: b[headerSize:end:end],
		Epoch: uint32(word(5) >> 32), Digest: uint32(word(5)), Tag: uint32(word(6) >> 32), Signature: uint32(word(6)),
	}, s
}

// Advance moves the cursor past the record that Peek returned.
func (l *Log) Advance(r *Record) {
	l.offset += headerSize + len(r.Payload)
	l.settle()
}

// Rewind moves the cursor to the first record.
func (l *Log) Rewind() { l.at, l.offset = 0, 0 }

// Trim drops the records of the epochs from first up to, but not including, end.
func (l *Log) Trim(first, end uint32) {
	l.drop(func(_ int, s *Segment) bool { return s.epoch >= first && s.epoch < end })
}

// TrimPassed drops, of the epochs from first on, the segments behind the cursor's.
func (l *Log) TrimPassed(first uint32) {
	if at := l.at; at > 0 && l.segments[at-1].epoch >= first {
		l.drop(func(i int, s *Segment) bool { return s.epoch >= first && i < at })
	}
}

// drop drops one run of segments. A cursor in it moves to what follows.
func (l *Log) drop(doomed func(int, *Segment) bool) {
	from := 0
	for from < len(l.segments) && !doomed(from, l.segments[from]) {
		from++
	}
	to := from
	for ; to < len(l.segments) && doomed(to, l.segments[to]); to++ {
		l.segments[to].Release()
	}
	l.segments = slices.Delete(l.segments, from, to)
	switch {
	case l.at < from:
	case l.at >= to:
		l.at -= to - from
	case from < len(l.segments) || from == 0:
		l.at, l.offset = from, 0
	default:
		l.at, l.offset = from-1, l.segments[from-1].end
	}
}

package msglog

import "github.com/railyard-mpi/railyard/internal/memory/spill"

// A log's segments double in size from the least to the greatest of their kind, so
// a quiet peer costs little and a busy one takes few. A longer record has its own.
const (
	minSegment, maxSegment = 1 << 10, 1 << 20
	minSpilled, maxSpilled = 256 << 10, 4 << 20
)

// A Pool provides the segments of a rank's logs: from the heap up to a budget, and
// beyond it from files.
//
// Invariant: the segments on the heap, spare ones included, come to no more than
// the budget, unless an Append has failed.
type Pool struct {
	Budget int
	Dir    string

	heap, spilled int
	spare         [][]byte // of maxSegment bytes
}

// Heap returns the bytes that the pool holds on the heap.
func (p *Pool) Heap() int { return p.heap }

// Spilled returns the bytes that the pool holds in files.
func (p *Pool) Spilled() int { return p.spilled }

// A Segment holds whole records of one epoch, which never change or move.
type Segment struct {
	pool    *Pool
	memory  []byte
	end     int
	epoch   uint32
	spilled bool
	sealed  bool // no record will be added
	holders int  // the log, and the readers of its payloads
}

// take returns a segment for at least need bytes that follows one of a given size.
// If it cannot spill, it returns one from the heap as well as the error.
func (p *Pool) take(need, previous int) (_ *Segment, err error) {
	s := &Segment{pool: p, holders: 1}
	size := max(need, min(max(2*previous, minSegment), maxSegment))
	if last := len(p.spare) - 1; size == maxSegment && last >= 0 {
		s.memory, p.spare = p.spare[last], p.spare[:last]
		return s, nil
	}
	for size > p.Budget-p.heap && len(p.spare) > 0 {
		last := len(p.spare) - 1
		p.spare[last], p.spare, p.heap = nil, p.spare[:last], p.heap-maxSegment
	}
	if size > p.Budget-p.heap {
		if s.memory, err = spill.Map(p.Dir, max(need, min(max(2*previous, minSpilled), maxSpilled))); err == nil {
			s.spilled, p.spilled = true, p.spilled+len(s.memory)
			return s, nil
		}
	}
	s.memory, p.heap = make([]byte, size), p.heap+size
	return s, err
}

// Hold keeps the segment's payloads readable until Release, even if it is dropped.
func (s *Segment) Hold() { s.holders++ }

// Release undoes one Hold.
func (s *Segment) Release() {
	s.holders--
	if s.holders > 0 {
		s.rest()
		return
	}
	switch p := s.pool; {
	case s.spilled:
		p.spilled -= len(s.memory)
		spill.Unmap(s.memory)
	case len(s.memory) == maxSegment && p.heap <= p.Budget:
		p.spare = append(p.spare, s.memory)
	default:
		p.heap -= len(s.memory)
	}
	s.memory = nil
}

// seal ends the filling of the segment.
func (s *Segment) seal() {
	s.sealed = true
	s.rest()
}

// rest lets a file that is full, and that nobody is reading, leave memory.
func (s *Segment) rest() {
	if s.spilled && s.sealed && s.holders == 1 {
		spill.Evict(s.memory)
	}
}

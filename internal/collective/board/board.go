// Package board lets the ranks of a node post to each other in memory that they share. A post is
// written once, for one reader or for all, and is read where it lies. A short one shares a cache
// line with the word that announces it.
//
// Each rank has a ring of its own posts, and a row in which it acknowledges the others'.
//
// Invariant: a post stays as it is until each of its readers has released it, or has left. A reader
// gets the posts that one writer has for it in the order of their writing.
//
// Nothing here waits. A rank that is about to sleep says so on the board, and whoever gives it
// something to do learns from [Board.Flush] that it must be woken.
package board

import (
	"sync/atomic"

	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

const (
	// MaxRanks is the most that a board can have.
	MaxRanks = 1024

	// line is what two ranks must not both write in, since cache lines are fetched in pairs.
	line = 128
	page = 4096
	// cells is how many posts a writer can be ahead, if they are no longer than inline.
	cells  = 64
	inline = line - 24
)

// A cell announces a post.
type cell struct {
	// word has the post's number, from 1, and below that its reader's place plus 1, or 0 for all.
	word           uint64
	tag, signature uint32
	length         uint64 // and above that the slot, if the payload is not here
	payload        [inline]byte
}

const readerBits = 16

// A Post is what a reader sees.
type Post struct {
	Tag, Signature uint32
	Bytes          []byte
}

// A Board is one rank's view of the memory.
type Board struct {
	place   int
	members []member
	// alerts counts the ranks whose state is not awake. It is seldom written.
	alerts *atomic.Int64

	// These are the numbers of this rank's posts.
	published uint64
	released  uint64                // it and all before have been
	slotUsers [schedule.Lead]uint64 // the last in each slot
	lastToAll uint64
	readers   [cells]int16 // of the latest

	slots        int // the posts that have used one
	length, slot int // of the post that has been reserved

	changed bool // something has been published or released since the last Flush
	asleep  bool
	fence   atomic.Uint32
}

// A member is one rank's part of the memory, and what this rank knows of it.
type member struct {
	*flags
	acks  []uint64 // the last post that it has released, by writer
	cells *[cells]cell
	slots []byte

	passed   uint64 // its last post that this rank has released, or passed over
	acked    uint64 // what this rank has last seen of its acknowledgement
	lastTo   uint64 // the last post for it alone
	deserter bool   // it has been reported for leaving a post unread
}

type flags struct {
	state    atomic.Int64
	finished atomic.Bool
}

// The states of a rank. One above these is asleep, and waits for the rank at that place less waitsFor.
const (
	awake = iota
	left
	waitsForAnybody
	waitsFor
)

func roundUp(n, to int) int { return (n + to - 1) &^ (to - 1) }

// The parts of the memory follow each other, so that short posts touch few pages.
func headLength(ranks int) int { return line + roundUp(8*ranks, line) + cells*line }
func slotsStart(ranks int) int { return roundUp(line+ranks*headLength(ranks), page) }

// Size returns how many bytes a board needs. It touches only those that its posts use.
func Size(ranks int) int { return slotsStart(ranks) + ranks*schedule.Lead*schedule.MaxPost }

// New returns the board of the rank at a place. The memory has Size bytes, which were zero when the
// first rank began to use them.
func New(memory []byte, ranks, place int) *Board {
	b := &Board{place: place, members: make([]member, ranks), alerts: layout.At[atomic.Int64](memory)}
	for i := range b.members {
		head := memory[line+i*headLength(ranks):]
		b.members[i] = member{
			flags: layout.At[flags](head),
			acks:  layout.Slice[uint64](head[line:], ranks),
			cells: layout.At[[cells]cell](head[headLength(ranks)-cells*line:]),
			slots: memory[slotsStart(ranks)+i*schedule.Lead*schedule.MaxPost:][:schedule.Lead*schedule.MaxPost],
		}
	}
	return b
}

// Nobody is the place of no rank.
const Nobody = -1

// Reserve returns the memory of this rank's next post, which has at most schedule.MaxPost bytes. If
// there is no room, it returns the place of a reader that has yet to make some, and else Nobody.
func (b *Board) Reserve(n int) (memory []byte, awaited int) {
	own, number := &b.members[b.place], b.published+1
	needed := number - min(number, cells)
	slot := b.slots % schedule.Lead
	if n > inline {
		needed = max(needed, b.slotUsers[slot])
	}
	for b.released < needed {
		if reader := b.holder(b.released + 1); reader != Nobody {
			return nil, reader
		}
		b.released++
	}
	c := &own.cells[number%cells]
	b.length, b.slot = n, slot
	if n <= inline {
		return c.payload[:n], Nobody
	}
	return own.slots[slot*schedule.MaxPost:][:n], Nobody
}

// holder returns a reader that has not released one of this rank's latest posts, or Nobody.
func (b *Board) holder(number uint64) int {
	first, end := 0, len(b.members)
	if reader := int(b.readers[number%cells]); reader != schedule.Everybody {
		first, end = reader, reader+1
	}
	for reader := first; reader < end; reader++ {
		m := &b.members[reader]
		if m.acked >= number || reader == b.place {
			continue
		}
		m.acked = atomic.LoadUint64(&m.acks[b.place])
		if m.acked < number && m.state.Load() != left {
			return reader
		}
	}
	return Nobody
}

// Publish shows the post that has been reserved to the rank at a place, or to schedule.Everybody.
func (b *Board) Publish(reader int, tag, signature uint32) {
	b.published++
	number := b.published
	if b.length > inline {
		b.slotUsers[b.slot] = number
		b.slots++
	}
	if reader == schedule.Everybody {
		b.lastToAll = number
	} else {
		b.members[reader].lastTo = number
	}
	b.readers[number%cells], b.changed = int16(reader), true
	c := &b.members[b.place].cells[number%cells]
	c.tag, c.signature, c.length = tag, signature, uint64(b.length)|uint64(b.slot)<<32
	publish(&c.word, number<<readerBits|uint64(reader+1))
	claim(&b.members[b.place].cells[(number+1)%cells])
}

// Ready reports whether the rank at a place has a post for this one.
func (b *Board) Ready(writer int) bool {
	m := &b.members[writer]
	for {
		word := atomic.LoadUint64(&m.cells[(m.passed+1)%cells].word)
		switch number, reader := word>>readerBits, int(uint16(word))-1; {
		case number <= m.passed:
			return false
		case number > m.passed+1: // those that have been written over were for others
			m.passed = max(number-min(number, cells), m.passed+1)
		case reader == b.place || reader == schedule.Everybody:
			return true
		default:
			m.passed++
		}
	}
}

// Await is Ready, but looks up to so many times.
func (b *Board) Await(writer, looks int) bool {
	m := &b.members[writer]
	word, next := &m.cells[(m.passed+1)%cells].word, (m.passed+1)<<readerBits
	for looks > 0 && atomic.LoadUint64(word) < next {
		looks--
	}
	return b.Ready(writer)
}

// Take returns the post that Ready has found.
func (b *Board) Take(writer int) Post {
	m := &b.members[writer]
	c := &m.cells[(m.passed+1)%cells]
	// The writer's numbers are not trusted to be in range.
	length, slot := min(uint32(c.length), schedule.MaxPost), c.length>>32%schedule.Lead
	if length <= inline {
		return Post{c.tag, c.signature, c.payload[:length]}
	}
	return Post{c.tag, c.signature, m.slots[slot*schedule.MaxPost:][:length]}
}

// Release gives that post back.
func (b *Board) Release(writer int) {
	m := &b.members[writer]
	m.passed++
	b.changed = true
	publish(&b.members[b.place].acks[writer], m.passed)
}

// Package share divides one copy between the rank that wants it, the leader,
// and the rank that owns the source, which helps if it happens to be polling.
//
// The copy is cut into pieces. The leader claims them from the front and the
// helper from the back, through one shared word. The helper has at most one
// piece at a time. While it has one, the destination is not the leader's to
// hand back.
package share

import "sync/atomic"

const (
	// MinSize is the shortest copy that is worth a second system call.
	MinSize  = 32 << 10
	maxPiece = 512 << 10
	page     = 4096
)

// The shared word holds, from the top: the number of the round, two flags, the
// end of the unclaimed pieces, and their start.
const (
	indexBits  = 20
	indexMask  = 1<<indexBits - 1
	backUnit   = 1 << indexBits
	helping    = 1 << (2 * indexBits) // the helper has the piece at back
	stopped    = helping << 1         // the helper may claim no more
	roundShift = 2*indexBits + 2
)

func front(word uint64) int { return int(word & indexMask) }
func back(word uint64) int  { return int(word >> indexBits & indexMask) }

// A cut divides size bytes into an even number of pieces, few and large.
type cut struct{ size, piece int }

func newCut(size int) cut {
	if size < MinSize {
		return cut{size, MinSize}
	}
	pieces := min(2*((size-1)/(2*maxPiece)+1), indexMask-1)
	return cut{size, ((size-1)/pieces + page) &^ (page - 1)}
}

func (c cut) pieces() int { return (c.size + c.piece - 1) / c.piece }

func (c cut) bounds(i int) (from, to int) { return i * c.piece, min((i+1)*c.piece, c.size) }

// A State is the answer to the leader's claim.
type State uint8

// The answers.
const (
	Claimed State = iota // copy the piece
	Taken                // no piece is left to claim
	Corrupt              // the helper broke the rules
)

// A Leader is the leader's side of one copy.
type Leader struct {
	cut
	next int
	word *atomic.Uint64 // nil while nobody is invited
}

// Lead starts a copy of size bytes.
func Lead(size int) Leader { return Leader{cut: newCut(size)} }

// Invite opens the pieces after the first to a helper that is told the round.
// It comes before any Claim. Rounds on one word must differ while a helper may
// still remember them.
func (l *Leader) Invite(word *atomic.Uint64, round uint32) {
	l.word = word
	word.Store(uint64(round)<<roundShift | uint64(l.pieces())<<indexBits | 1)
}

// Claim returns the leader's next piece, if the state is Claimed.
func (l *Leader) Claim() (from, to int, state State) {
	if l.word == nil && l.next == l.pieces() {
		return 0, 0, Taken
	}
	for l.word != nil && l.next > 0 {
		word := l.word.Load()
		switch {
		case front(word) != l.next || back(word) < l.next || back(word) > l.pieces():
			return 0, 0, Corrupt
		case back(word) == l.next:
			return 0, 0, Taken
		}
		if l.word.CompareAndSwap(word, word+1) {
			break
		}
	}
	from, to = l.bounds(l.next)
	l.next++
	return from, to, Claimed
}

// Finished reports whether every piece has been copied, given that the leader
// has copied those that it claimed.
func (l *Leader) Finished() bool {
	if l.word == nil {
		return l.next == l.pieces()
	}
	word := l.word.Load()
	return word&helping == 0 && back(word) == l.next
}

// Waiting reports whether all that is left is a piece that the helper has.
func (l *Leader) Waiting() bool {
	if l.word == nil {
		return false
	}
	word := l.word.Load()
	return word&helping != 0 && back(word) == l.next
}

// Stop keeps the helper from claiming any more.
func (l *Leader) Stop() {
	if l.word != nil {
		l.word.Or(stopped)
	}
}

// Helped reports whether the helper has a piece, and so may be writing.
func (l *Leader) Helped() bool { return l.word != nil && l.word.Load()&helping != 0 }

// A Helper is the helper's side of one copy.
type Helper struct {
	cut
	word  *atomic.Uint64
	round uint32
}

// Help answers an invitation to a copy of size bytes, which is not negative.
func Help(word *atomic.Uint64, round uint32, size int) Helper {
	return Helper{newCut(size), word, round}
}

// Claim returns the helper's next piece, which it must then Settle. Once there
// is none, there never will be.
func (h *Helper) Claim() (from, to int, ok bool) {
	for {
		word := h.word.Load()
		if word>>roundShift != uint64(h.round)<<roundShift>>roundShift || word&(helping|stopped) != 0 ||
			back(word) <= front(word) || back(word) > h.pieces() {
			return 0, 0, false
		}
		if h.word.CompareAndSwap(word, word-backUnit+helping) {
			from, to = h.bounds(back(word) - 1)
			return from, to, true
		}
	}
}

// Settle ends the helper's claim. A piece that it failed to copy goes back to
// the leader, which then finishes alone.
func (h *Helper) Settle(copied bool) {
	for {
		word := h.word.Load()
		settled := word &^ helping
		if !copied {
			settled = (settled + backUnit) | stopped
		}
		if h.word.CompareAndSwap(word, settled) {
			return
		}
	}
}

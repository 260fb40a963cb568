package ring

import "sync/atomic"

const (
	// convoyCells is the length at which a convoy leaves without a Fence.
	convoyCells = 16
	// maxFollowers is the most that a control word can tell of.
	maxFollowers = 15
)

// A convoy is a batch of records whose first one is held back. A reader that has caught up
// polls the very cache line that is written next, so in a stream of small records each
// line would move between the processors twice. While the reader waits at the first cell,
// the writer fills the following ones undisturbed, and the reader then fetches them all
// together.
type convoy struct {
	pos   uint64
	word  uint64 // the first record's control word, or 0 if there is no convoy
	first [cellSize - wordSize]byte
}

// InConvoy reports whether the next record will join a convoy.
func (w *Writer) InConvoy() bool { return w.convoy.word != 0 }

// Lead is Write for a record that the reader need not see until Fence. It starts
// a convoy if it can.
func (w *Writer) Lead(kind Kind, header, payload []byte) bool {
	c := &w.convoy
	if w.InConvoy() || len(header)+len(payload) > len(c.first) || w.pos == w.limit {
		return w.Write(kind, header, payload)
	}
	copy(c.first[copy(c.first[:], header):], payload)
	c.pos, c.word = w.pos, control(w.pos, kind, len(header), len(payload))
	w.pos++
	w.clean(w.pos)
	return true
}

func (w *Writer) extendConvoy() {
	if w.convoy.word != 0 && w.pos-w.convoy.pos >= convoyCells {
		w.dispatch()
	}
}

//go:noinline
func (w *Writer) dispatch() {
	c := &w.convoy
	*(*[cellSize - wordSize]byte)(w.cell(c.pos)[wordSize:]) = c.first
	publish(w.word(c.pos), c.word|min(w.pos-c.pos-1, maxFollowers)<<followersShift)
	c.word = 0
}

// fetch asks at once for the rest of the convoy that is next, and for the line after it,
// which overlaps their transfers. It goes backwards, or else the processor would read on
// by itself, into the lines that the writer is filling.
func (r *Reader) fetch(followers uint64) {
	for i := followers + 1; i > 0; i-- {
		atomic.LoadUint64(r.word(r.pos + i))
	}
}

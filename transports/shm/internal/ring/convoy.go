package ring

const (
	// convoyCells is the length at which a convoy leaves without a Fence.
	convoyCells = 8
	// maxFollowers is the most that a control word can tell of.
	maxFollowers = 15
)

// A convoy is a run of records of which the first is kept back. A reader that has
// caught up polls the very line that is written next, so in a stream of small
// records each would cost two transfers, one after the other. The cells behind
// the first are written in peace, and read together.
type convoy struct {
	pos   uint64
	word  uint64 // the first record's control word, or 0 if there is no convoy
	first [cellSize - wordSize]byte
}

// Gather is Write for a record that the reader need not see until Fence.
func (w *Writer) Gather(kind Kind, header, payload []byte) bool {
	c := &w.convoy
	if c.word == 0 && len(header)+len(payload) <= len(c.first) && w.pos != w.limit {
		copy(c.first[copy(c.first[:], header):], payload)
		c.pos, c.word = w.pos, control(w.pos, kind, len(header), len(payload))
		w.pos++
		w.clean(w.pos)
		return true
	}
	ok := w.Write(kind, header, payload)
	if c.word != 0 && w.pos-c.pos >= convoyCells {
		w.dispatch()
	}
	return ok
}

func (w *Writer) dispatch() {
	c := &w.convoy
	*(*[cellSize - wordSize]byte)(w.cell(c.pos)[wordSize:]) = c.first
	publish(w.word(c.pos), c.word|min(w.pos-c.pos-1, maxFollowers)<<followersShift)
	c.word = 0
}

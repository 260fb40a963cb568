package ring

import "sync/atomic"

// A Reader is the reading end of a ring. Its calls must not overlap.
type Reader struct {
	next  *uint64 // the word at pos
	stale uint32  // the stamp that the last lap left there
	view
	pos       uint64
	published uint64
}

// NewReader returns the reader of the ring in mem, which was zeroed before its
// writer began.
func NewReader(mem []byte) Reader {
	r := Reader{view: newView(mem)}
	r.seek(0)
	return r
}

func (r *Reader) seek(pos uint64) {
	r.pos, r.next, r.stale = pos, r.word(pos), stamp(pos-r.mask-1)
}

// Ready reports whether the writer has written anything that Next has not seen.
func (r *Reader) Ready() bool { return r.isNew(atomic.LoadUint64(r.next)) }

// Expect is Ready for a reader that waits for an answer. It also polls the next few cells, so
// that those of a longer answer, or of a second one, come at the same time as the first.
func (r *Reader) Expect() bool {
	word := atomic.LoadUint64(r.next)
	atomic.LoadUint64(r.word(r.pos + 3))
	atomic.LoadUint64(r.word(r.pos + 2))
	atomic.LoadUint64(r.word(r.pos + 1))
	return r.isNew(word)
}

func (r *Reader) isNew(word uint64) bool { return uint32(word) != r.stale && word != 0 }

// Short is Next for a record of the given kind whose payload follows its header, and that leads no
// convoy. For anything else it returns no header, and takes nothing.
func (r *Reader) Short(kind Kind) (header, payload []byte) {
	word := atomic.LoadUint64(r.next)
	split, length := uint64(uint8(word>>40)), word>>48
	from := (r.pos&r.mask)*cellSize + wordSize
	to := from + split + length
	if word<<24 != control(r.pos, kind, 0, 0)<<24 || split-1 >= MaxHeader || length >= alignedPayload || to > uint64(len(r.cells)) {
		return nil, nil
	}
	r.seek(r.pos + (wordSize+split+length+cellSize-1)/cellSize)
	return r.cells[from : from+split : from+split], r.cells[from+split : to : to]
}

// Next takes the next record, or returns None or Corrupt. The slices point into
// the ring, and are good until Release.
func (r *Reader) Next() (kind Kind, header, payload []byte) {
	for {
		word := atomic.LoadUint64(r.next)
		if uint32(word) != stamp(r.pos) {
			if uint32(word) == r.stale || word == 0 {
				return None, nil, nil
			}
			return Corrupt, nil, nil
		}
		at := r.pos & r.mask
		kind = Kind(word>>32) & Corrupt
		if kind == padding && at != 0 {
			r.seek(r.pos + r.mask + 1 - at)
			continue
		}
		split, size := int(uint8(word>>40)), int(word>>48)
		n := span(split, size)
		if kind == None || kind > MaxKind || split == 0 || split > MaxHeader || at+n > r.mask+1 {
			return Corrupt, nil, nil
		}
		if followers := word >> followersShift & maxFollowers; followers > 0 {
			r.fetch(followers)
		}
		record := r.cells[at*cellSize:]
		r.seek(r.pos + n)
		return kind, record[wordSize:][:split:split], record[payloadAt(split, size):][:size:size]
	}
}

// Due reports whether enough has been read that the reader must call Release
// before it waits for more.
func (r *Reader) Due() bool { return r.pos-r.published >= r.batch() }

// Release gives back the cells of the records taken so far, and reports whether
// the writer has asked to be told.
func (r *Reader) Release() (wanted bool) {
	r.published = r.pos
	r.progress.consumed.Store(r.pos)
	return r.progress.wanted.Load() != 0 && r.progress.wanted.Swap(0) != 0
}

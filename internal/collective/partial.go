package collective

import "github.com/railyard-mpi/railyard/internal/collective/reduction"

// An Element describes the elements of a reduction, and how they are combined.
type Element struct {
	Signature uint32
	Op        reduction.Op
	Size      int // at least 1
}

// Combine sets each element of acc to acc∘in, where acc comes from lower ranks
// than in. The two have the same length, in whole elements.
type Combine func(acc, in []byte)

// A partial is the reduction of a run of ranks that grows at either end. It
// starts as the caller's operand, which it never writes unless that is also
// its home, and then moves between its home and a spare buffer, so that what
// arrives is combined where it lands.
type partial struct {
	value       []byte // the operand, home or spare
	home, spare []byte
}

// inbox returns where to receive the next operand. lower tells whether it
// comes from lower ranks.
func (p *partial) inbox(lower bool) []byte {
	if same(p.value, p.spare) || lower && !same(p.value, p.home) {
		return p.home
	}
	return p.spare
}

// merge takes in the operand that has arrived in inbox(lower).
func (p *partial) merge(lower bool, combine Combine) {
	in := p.inbox(lower)
	if lower {
		combine(in, p.value)
		p.value = in
		return
	}
	if !same(p.value, p.spare) {
		p.bringHome()
	}
	combine(p.value, in)
}

func (p *partial) bringHome() {
	if !same(p.value, p.home) {
		copy(p.home, p.value)
		p.value = p.home
	}
}

// combineInto sets dst to lower∘higher in one pass over memory. dst may be
// either of them; if it is higher, lower is overwritten.
func combineInto(dst, lower, higher []byte, unit int, combine Combine) {
	if same(dst, lower) {
		combine(dst, higher)
		return
	}
	strip := whole(stripLength, unit)
	for at := 0; at < len(dst); at += strip {
		d, l, h := part(dst, at, strip), part(lower, at, strip), part(higher, at, strip)
		if same(d, h) {
			combine(l, h)
			copy(d, l)
		} else {
			copy(d, l)
			combine(d, h)
		}
	}
}

package datatype

import "github.com/railyard-mpi/railyard/libmpi/internal/abi"

// A direction says which way data moves between the program's memory and its packed form.
type direction bool

const packing, unpacking direction = false, true

// Pack fills dst from the count elements at addr. If dst is shorter than they are, it gets their first bytes.
func (t *Type) Pack(dst []byte, addr abi.Addr, count int) { t.move(packing, addr, count, dst) }

// Unpack stores src in the count elements at addr. If src is shorter than they are, the rest is left as it is.
func (t *Type) Unpack(src []byte, addr abi.Addr, count int) { t.move(unpacking, addr, count, src) }

func (t *Type) move(d direction, addr abi.Addr, count int, packed []byte) {
	packed = packed[:min(len(packed), count*t.size)]
	if len(packed) == 0 {
		return
	}
	if all, ok := t.layout.folded(count, t.Extent()); ok {
		all.move(d, addr, packed)
		return
	}
	for ; len(packed) > 0; addr += abi.Addr(t.Extent()) {
		n := min(len(packed), t.size)
		t.layout.move(d, addr, packed[:n])
		packed = packed[n:]
	}
}

// move moves the first len(packed) bytes of the piece, which has at least as many.
func (p *piece) move(d direction, origin abi.Addr, packed []byte) {
	at := origin + abi.Addr(p.offset)
	whole := p.count
	if len(packed) < p.bytes() {
		whole = len(packed) / p.size
	}
	switch {
	case p.body == nil:
		d.moveStrided(at, p.stride, packed, p.size, p.size, whole)
	case whole > 1 && p.body.isSmall():
		p.moveByRuns(d, at, packed, whole)
	default:
		for i := range whole {
			p.body.move(d, at+abi.Addr(i*p.stride), packed[i*p.size:][:p.size])
		}
	}

	at += abi.Addr(whole * p.stride)
	switch rest := packed[whole*p.size:]; {
	case len(rest) == 0:
	case p.body == nil:
		d.moveRun(at, rest)
	default:
		p.body.move(d, at, rest)
	}
}

// moveByRuns moves count small structs. It takes one run of many structs at a time, so that
// the inner loop has a fixed size, but few enough of them that they stay in the cache.
func (p *piece) moveByRuns(d direction, at abi.Addr, packed []byte, count int) {
	const batch = 64
	for first := 0; first < count; first += batch {
		origin, position := at+abi.Addr(first*p.stride), first*p.size
		for _, r := range p.body.runs {
			d.moveStrided(origin+abi.Addr(r.offset), p.stride, packed[position:], p.size, r.size, min(batch, count-first))
			position += r.size
		}
	}
}

func (b *body) move(d direction, origin abi.Addr, packed []byte) {
	for _, r := range b.runs {
		if len(packed) <= r.size {
			d.moveRun(origin+abi.Addr(r.offset), packed)
			return
		}
		d.moveRun(origin+abi.Addr(r.offset), packed[:r.size])
		packed = packed[r.size:]
	}
	for i := 0; len(packed) > 0; i++ {
		p := &b.pieces[i]
		n := min(len(packed), p.bytes())
		p.move(d, origin, packed[:n])
		packed = packed[n:]
	}
}

func (d direction) moveRun(at abi.Addr, packed []byte) {
	if d == packing {
		copy(packed, at.Bytes(len(packed)))
	} else {
		copy(at.Bytes(len(packed)), packed)
	}
}

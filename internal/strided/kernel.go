package strided

import "unsafe"

// The compiler makes each generic loop here once for each unit, and moves a unit in one
// instruction. A block that is as wide as no unit is moved as two that overlap, and one that is
// wider than two of the widest is moved by copy.
//
// The loops wait for the caches and the TLB. To prefetch the blocks does not shorten that wait,
// since the processor already runs many of them ahead.

type unit interface {
	[1]byte | [2]byte | [4]byte | [8]byte | [16]byte
}

// A direction says which side of a move is written.
type direction bool

const (
	packing   direction = false
	unpacking direction = true
)

// copy moves len(packed) bytes.
func (d direction) copy(packed, memory []byte) {
	from, to := memory[:len(packed)], packed
	if d == unpacking {
		from, to = to, from
	}
	copy(to, from)
}

// A walk is where the first block of one side lies, and the bytes from each block to the next.
type walk struct {
	first unsafe.Pointer
	step  int
}

// walkOf checks that n blocks lie within memory.
func walkOf(memory []byte, n, width, step int, o Order) walk {
	last := (n - 1) * step
	_ = memory[last+width-1]
	if o == Backward {
		return walk{unsafe.Pointer(&memory[last]), -step}
	}
	return walk{unsafe.Pointer(&memory[0]), step}
}

// moveStrip moves n blocks of width bytes, which lie step bytes apart in memory.
func moveStrip(packed, memory []byte, n, width, step int, d direction, o Order) {
	to, from := walkOf(packed, n, width, width, o), walkOf(memory, n, width, step, o)
	if d == unpacking {
		to, from = from, to
	}
	switch {
	case d == unpacking && step%aliasingStep == 0 && width <= 32:
		movePaced(to, from, n, width)
	case width == 8:
		stripOfUnits[[8]byte](to, from, n)
	case width == 4:
		stripOfUnits[[4]byte](to, from, n)
	case width == 16:
		stripOfUnits[[16]byte](to, from, n)
	case width == 2:
		stripOfUnits[[2]byte](to, from, n)
	case width == 1:
		stripOfUnits[[1]byte](to, from, n)
	case width < 4:
		stripOfPairs[[2]byte](to, from, n, width)
	case width < 8:
		stripOfPairs[[4]byte](to, from, n, width)
	case width < 16:
		stripOfPairs[[8]byte](to, from, n, width)
	case width <= 32:
		stripOfPairs[[16]byte](to, from, n, width)
	default:
		for i := range n {
			copy(bytesAt(to.first, i*to.step, width), bytesAt(from.first, i*from.step, width))
		}
	}
}

func bytesAt(base unsafe.Pointer, offset, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(base, offset)), n)
}

// These keep offsets, and not pointers, since a pointer past the last block would mislead the collector.

func stripOfUnits[U unit](to, from walk, n int) {
	t, f := 0, 0
	for ; n >= 4; n -= 4 {
		dst, src := unsafe.Add(to.first, t), unsafe.Add(from.first, f)
		*(*U)(dst) = *(*U)(src)
		*(*U)(unsafe.Add(dst, to.step)) = *(*U)(unsafe.Add(src, from.step))
		*(*U)(unsafe.Add(dst, 2*to.step)) = *(*U)(unsafe.Add(src, 2*from.step))
		*(*U)(unsafe.Add(dst, 3*to.step)) = *(*U)(unsafe.Add(src, 3*from.step))
		t, f = t+4*to.step, f+4*from.step
	}
	for ; n > 0; n-- {
		*(*U)(unsafe.Add(to.first, t)) = *(*U)(unsafe.Add(from.first, f))
		t, f = t+to.step, f+from.step
	}
}

func stripOfPairs[U unit](to, from walk, n, width int) {
	var u U
	second := width - len(u)
	for t, f := 0, 0; n > 0; n-- {
		dst, src := unsafe.Add(to.first, t), unsafe.Add(from.first, f)
		*(*U)(dst) = *(*U)(src)
		*(*U)(unsafe.Add(dst, second)) = *(*U)(unsafe.Add(src, second))
		t, f = t+to.step, f+from.step
	}
}

// Blocks that lie a multiple of aliasingStep bytes apart, as in a column of a matrix whose rows are
// a power of two long, fall into a few sets of the nearest cache. The processor fetches the
// line of every store that it has queued. Those lines are more than the sets hold, so they evict
// each other before they are written. Stores to the stack take up places in that queue, which
// halves the time, and cost little beside the miss that each block takes anyway.
const aliasingStep = 512

// movePaced moves blocks of up to 32 bytes with four stores for each.
func movePaced(to, from walk, n, width int) {
	var spare [2]int
	switch {
	case width >= 16:
		stripPaced[[16]byte](to, from, n, width, &spare)
	case width >= 8:
		stripPaced[[8]byte](to, from, n, width, &spare)
	case width >= 4:
		stripPaced[[4]byte](to, from, n, width, &spare)
	case width >= 2:
		stripPaced[[2]byte](to, from, n, width, &spare)
	default:
		stripPaced[[1]byte](to, from, n, width, &spare)
	}
}

// stripPaced is stripOfPairs with two more stores, which the compiler would drop if it inlined it.
//
//go:noinline
func stripPaced[U unit](to, from walk, n, width int, spare *[2]int) {
	var u U
	second := width - len(u)
	for t, f := 0, 0; n > 0; n-- {
		dst, src := unsafe.Add(to.first, t), unsafe.Add(from.first, f)
		*(*U)(dst) = *(*U)(src)
		*(*U)(unsafe.Add(dst, second)) = *(*U)(unsafe.Add(src, second))
		spare[0], spare[1] = t, f
		t, f = t+to.step, f+from.step
	}
}

// moveListed moves a block of width bytes for each start, which counts elements of a size.
func moveListed(packed, memory []byte, starts []int, size, width int, d direction) {
	_ = packed[len(starts)*width-1]
	p, m := unsafe.Pointer(&packed[0]), unsafe.Pointer(&memory[0])
	switch {
	case width == 8:
		listOfUnits[[8]byte](p, m, starts, size, d)
	case width == 4:
		listOfUnits[[4]byte](p, m, starts, size, d)
	case width == 16:
		listOfUnits[[16]byte](p, m, starts, size, d)
	case width == 2:
		listOfUnits[[2]byte](p, m, starts, size, d)
	case width == 1:
		listOfUnits[[1]byte](p, m, starts, size, d)
	case width < 4:
		listOfPairs[[2]byte](p, m, starts, size, width, d)
	case width < 8:
		listOfPairs[[4]byte](p, m, starts, size, width, d)
	case width < 16:
		listOfPairs[[8]byte](p, m, starts, size, width, d)
	case width <= 32:
		listOfPairs[[16]byte](p, m, starts, size, width, d)
	default:
		for i, start := range starts {
			d.copy(packed[i*width:][:width], memory[start*size:])
		}
	}
}

func listOfUnits[U unit](packed, memory unsafe.Pointer, starts []int, size int, d direction) {
	units := unsafe.Slice((*U)(packed), len(starts))
	if d == unpacking {
		for i, start := range starts {
			*(*U)(unsafe.Add(memory, start*size)) = units[i]
		}
		return
	}
	for i, start := range starts {
		units[i] = *(*U)(unsafe.Add(memory, start*size))
	}
}

func listOfPairs[U unit](packed, memory unsafe.Pointer, starts []int, size, width int, d direction) {
	var u U
	second := width - len(u)
	for i, start := range starts {
		dst, src := unsafe.Add(packed, i*width), unsafe.Add(memory, start*size)
		if d == unpacking {
			dst, src = src, dst
		}
		*(*U)(dst) = *(*U)(src)
		*(*U)(unsafe.Add(dst, second)) = *(*U)(unsafe.Add(src, second))
	}
}

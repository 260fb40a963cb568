package strided

import (
	"math"
	"slices"
)

// A View is a shape laid over memory. The bytes of its elements, in order, are its packed form.
// The zero View is empty.
type View struct {
	memory []byte // exactly the span
	size   int    // of an element
	shape  Shape
}

// Whole returns the view of all of memory.
func Whole(memory []byte) View { return View{memory, 1, whole(len(memory))} }

// Set lays a shape over memory that covers its span, and holds elements of a size. The bytes of
// the packed form must fit in an int.
func (v *View) Set(memory []byte, size int, s *Shape) {
	v.memory, v.size, v.shape = memory[:s.span*size:len(memory)], size, *s
}

// FromRecord returns the view that had a record and spanned memory. The record may be nil, and
// is not trusted.
func FromRecord(memory []byte, size int, r *Record) (View, error) {
	if r == nil {
		return Whole(memory), nil
	}
	if err := r.Check(len(memory), size); err != nil {
		return View{}, err
	}
	s, err := r.shape(len(memory) / size)
	return View{memory, size, s}, err
}

// Check returns the error that FromRecord would for so many bytes of memory.
func (r *Record) Check(bytes, size int) error {
	if r == nil {
		return nil
	}
	if size <= 0 || bytes%size != 0 {
		return errRecord
	}
	s, err := r.shape(bytes / size)
	if err == nil && s.len > math.MaxInt/size {
		return errTooMany
	}
	return err
}

// Shape returns the view's shape.
func (v *View) Shape() *Shape { return &v.shape }

// Memory returns the memory from the lowest element to the highest.
func (v *View) Memory() []byte { return v.memory }

// Overlaps reports whether some element occurs twice.
func (v *View) Overlaps() bool { return v.shape.overlaps }

// Contiguous reports whether the view's memory is its packed form.
func (v *View) Contiguous() bool { return v.shape.Contiguous() || v.size == 0 }

// Record describes the view's shape. It is nil if the view is contiguous.
func (v *View) Record() *Record {
	if v.Contiguous() {
		return nil
	}
	return v.shape.record()
}

// Len returns the bytes of the packed form.
func (v *View) Len() int { return v.shape.len * v.size }

// An Order says at which end a copy may begin. It changes only the speed, unless blocks that
// overlap are unpacked.
type Order uint8

// The orders.
const (
	Forward Order = iota
	Backward
)

// Pack copies the packed form, from a byte offset on, to dst. It stops when either runs out, and
// returns the number of bytes.
func (v *View) Pack(dst []byte, offset int, o Order) int { return v.move(dst, offset, packing, o) }

// Unpack is the reverse of Pack.
func (v *View) Unpack(src []byte, offset int, o Order) int { return v.move(src, offset, unpacking, o) }

func (v *View) move(packed []byte, offset int, d direction, o Order) int {
	if offset < 0 || offset >= v.Len() {
		return 0
	}
	packed = packed[:min(len(packed), v.Len()-offset)]
	switch s := &v.shape; {
	case s.Contiguous():
		d.copy(packed, v.memory[offset:])
	case s.list == nil && len(packed) == v.Len():
		moveStrip(packed, v.memory, s.count, s.run*v.size, s.stride*v.size, d, o)
	case s.uneven():
		v.moveUneven(packed, offset, d)
	default:
		v.movePart(packed, offset, d, o)
	}
	return len(packed)
}

func (v *View) moveUneven(packed []byte, offset int, d direction) {
	starts, ends := v.shape.list.starts, v.shape.list.ends
	i, _ := slices.BinarySearch(ends, offset/v.size+1)
	skip := offset - (ends[i]-v.shape.runOf(i))*v.size
	for ; len(packed) > 0; i++ {
		n := min(ends[i]*v.size-offset, len(packed))
		d.copy(packed[:n], v.memory[starts[i]*v.size+skip:])
		packed, offset, skip = packed[n:], offset+n, 0
	}
}

// movePart moves a range of equal blocks, which may begin and end inside one.
func (v *View) movePart(packed []byte, offset int, d direction, o Order) {
	width := v.shape.run * v.size
	block := offset / width
	if skip := offset % width; skip > 0 {
		n := min(width-skip, len(packed))
		d.copy(packed[:n], v.memory[v.blockAt(block)+skip:])
		packed = packed[n:]
		block++
	}
	n := len(packed) / width
	if n > 0 {
		v.moveBlocks(packed, block, n, d, o)
	}
	if rest := packed[n*width:]; len(rest) > 0 {
		d.copy(rest, v.memory[v.blockAt(block+n):])
	}
}

// blockAt returns where one of the equal blocks lies in memory.
func (v *View) blockAt(block int) int {
	s := &v.shape
	return (s.start(block/s.count) + block%s.count*s.stride) * v.size
}

// moveBlocks moves n of the equal blocks, from the first on.
func (v *View) moveBlocks(packed []byte, first, n int, d direction, o Order) {
	s := &v.shape
	width, step := s.run*v.size, s.stride*v.size
	switch {
	case s.list == nil:
		moveStrip(packed, v.memory[first*step:], n, width, step, d, o)
	case s.count == 1:
		moveListed(packed, v.memory, s.list.starts[first:first+n], v.size, width, d)
	default:
		low, high := first/s.count, (first+n-1)/s.count
		for i := low; i <= high; i++ {
			strip := i
			if o == Backward {
				strip = low + high - i
			}
			base := strip * s.count
			from, to := max(base, first), min(base+s.count, first+n)
			moveStrip(packed[(from-first)*width:], v.memory[s.list.starts[strip]*v.size+(from-base)*step:], to-from, width, step, d, o)
		}
	}
}

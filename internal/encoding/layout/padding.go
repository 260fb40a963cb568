package layout

import (
	"encoding/binary"
	"iter"
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
)

// Padding is the bytes of a type without pointers that are no part of its values: those
// between fields, and those of blank fields. They hold whatever the memory held before.
// Nil stands for none.
type Padding struct {
	size   int
	gaps   []gap
	nested []nested
	blank  bool // some of it is a blank field's
	// mask has zeros for the padding of eight values in a row, which fill whole words. It is
	// nil for a type so large that going from gap to gap is faster.
	mask []uint64
}

// maxMasked is the size of the largest type that has a mask.
const maxMasked = 64

type gap struct{ start, end int }

// nested is a field, or an array's elements, with padding of their own.
type nested struct {
	gap
	*Padding
}

// paddingOf returns the padding of a type without pointers.
func paddingOf(t reflect.Type) *Padding {
	p := &Padding{size: int(t.Size())}
	within := func(g gap, t reflect.Type) {
		if inner := paddingOf(t); inner != nil {
			p.nested, p.blank = append(p.nested, nested{g, inner}), p.blank || inner.blank
		}
	}
	between := func(start, end int) {
		if start < end {
			p.gaps = append(p.gaps, gap{start, end})
		}
	}
	switch {
	case p.size == 0:
	case t.Kind() == reflect.Array:
		within(gap{0, p.size}, t.Elem())
	case t.Kind() == reflect.Struct:
		end := 0
		for f := range t.Fields() {
			if f.Name == "_" {
				p.blank = true
				continue
			}
			start := int(f.Offset)
			between(end, start)
			end = start + int(f.Type.Size())
			within(gap{start, end}, f.Type)
		}
		between(end, p.size)
	}
	if p.gaps == nil && p.nested == nil {
		return nil
	}
	if p.size <= maxMasked {
		mask := slices.Repeat([]uint64{math.MaxUint64}, p.size)
		p.Clear(Bytes(mask))
		p.mask = mask
	}
	return p
}

// Clear zeroes the padding in memory that holds values of the type.
func (p *Padding) Clear(memory []byte) {
	if p == nil {
		return
	}
	for mask := p.mask; mask != nil && len(memory) >= 8*len(mask); {
		for _, keep := range mask {
			binary.NativeEndian.PutUint64(memory, binary.NativeEndian.Uint64(memory)&keep)
			memory = memory[8:]
		}
	}
	for ; len(memory) >= p.size; memory = memory[p.size:] {
		for _, g := range p.gaps {
			clear(memory[g.start:g.end])
		}
		for _, n := range p.nested {
			n.Clear(memory[n.start:n.end])
		}
	}
}

// ClearPart is Clear for memory that begins at an offset in a list of values of the type,
// and so may begin and end within one.
func (p *Padding) ClearPart(memory []byte, offset int) {
	for p != nil && len(memory) > 0 {
		at := offset % p.size
		n := min(len(memory), p.size-at)
		if n == p.size {
			n = len(memory) - len(memory)%p.size
			p.Clear(memory[:n])
		} else {
			p.clearWithin(memory[:n], at)
		}
		memory = memory[n:]
		offset += n
	}
}

// clearWithin zeroes the padding in a part of one value, which begins at an offset in it.
func (p *Padding) clearWithin(part []byte, offset int) {
	within := func(g gap) []byte {
		clip := func(i int) int { return min(max(i-offset, 0), len(part)) }
		return part[clip(g.start):clip(g.end)]
	}
	for _, g := range p.gaps {
		clear(within(g))
	}
	for _, n := range p.nested {
		n.ClearPart(within(n.gap), max(offset-n.start, 0))
	}
}

// ChunkSize is how many bytes are copied at a time, so that they are cleared while they
// are in the processor's cache.
const ChunkSize = 16 << 10

// Copy is copy for memory that holds values of the type, and zeroes the padding in the copy.
func (p *Padding) Copy(to, from []byte) int {
	if p == nil {
		return copy(to, from)
	}
	size := min(len(to), len(from))
	for at := 0; at < size; at += ChunkSize {
		chunk := to[at:min(at+ChunkSize, size)]
		copy(chunk, from[at:])
		p.ClearPart(chunk, at)
	}
	return size
}

var chunks = sync.Pool{New: func() any { return new([ChunkSize]byte) }}

// Chunks yields, with their offsets, copies of successive pieces of memory that holds values
// of the type. Their padding is zero. Each is valid until the next.
func (p *Padding) Chunks(memory []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		scratch := chunks.Get().(*[ChunkSize]byte)
		defer chunks.Put(scratch)
		for at := 0; at < len(memory); at += ChunkSize {
			chunk := scratch[:copy(scratch[:], memory[at:])]
			p.ClearPart(chunk, at)
			if !yield(at, chunk) {
				return
			}
		}
	}
}

// Sum is crc.Update for memory that holds values of the type, as if its padding were zero.
func (p *Padding) Sum(sum uint32, memory []byte) uint32 {
	if p == nil {
		return crc.Update(sum, memory)
	}
	for _, chunk := range p.Chunks(memory) {
		sum = crc.Update(sum, chunk)
	}
	return sum
}

// paddings holds a *Padding under the signature of each padded type that has been
// described. A signature does not tell a blank field from another, so it omits those types.
var paddings sync.Map

// PaddingOf returns the padding of the types that have a signature.
func PaddingOf(signature uint32) *Padding {
	p, _ := paddings.Load(signature)
	padding, _ := p.(*Padding)
	return padding
}

package layout

import (
	"reflect"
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
}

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
	return p
}

// Clear zeroes the padding in memory that holds values of the type.
func (p *Padding) Clear(memory []byte) {
	for ; p != nil && len(memory) >= p.size; memory = memory[p.size:] {
		for _, g := range p.gaps {
			clear(memory[g.start:g.end])
		}
		for _, n := range p.nested {
			n.Clear(memory[n.start:n.end])
		}
	}
}

// sumChunk is about how many bytes Sum copies at a time.
const sumChunk = 32 << 10

var sumScratch = sync.Pool{New: func() any { return new([]byte) }}

// Sum is crc.Update for memory that holds values of the type, as if its padding were zero.
func (p *Padding) Sum(sum uint32, memory []byte) uint32 {
	if p == nil {
		return crc.Update(sum, memory)
	}
	scratch := sumScratch.Get().(*[]byte)
	defer sumScratch.Put(scratch)
	for chunk := max(sumChunk/p.size, 1) * p.size; len(memory) > 0; memory = memory[len(*scratch):] {
		*scratch = append((*scratch)[:0], memory[:min(chunk, len(memory))]...)
		p.Clear(*scratch)
		sum = crc.Update(sum, *scratch)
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

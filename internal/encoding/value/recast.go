package value

import (
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/memory"
)

// A Recast puts the memory of a saved type without pointers into another type, field by field.
// That type may have pointers, since only the memory of its numbers is written to.
type Recast struct {
	from, to int // the sizes of the two
	moves    []move
}

// A move copies n bytes from one offset to another, or recasts n elements if each is set.
type move struct {
	from, to, n int
	each        *Recast
}

// Apply recasts n values.
func (r *Recast) Apply(to, from []byte, n int) {
	for i := 0; i < n && len(r.moves) > 0; i++ {
		to, from := to[i*r.to:], from[i*r.from:]
		for _, m := range r.moves {
			if m.each != nil {
				m.each.Apply(to[m.to:], from[m.from:], m.n)
			} else {
				copy(to[m.to:][:m.n], from[m.from:])
			}
		}
	}
}

func (r *Recast) add(m move) {
	if len(r.moves) > 0 && m.each == nil {
		last := &r.moves[len(r.moves)-1]
		if last.each == nil && last.from+last.n == m.from && last.to+last.n == m.to {
			last.n += m.n
			return
		}
	}
	r.moves = append(r.moves, m)
}

// recast returns the recast from a plain shape, or nil if the memory is as it was.
func (f *fitter) recast(saved *layout.Shape, p *plan, at place) *Recast {
	r := &Recast{from: saved.Size, to: int(p.typ.Size())}
	edited := f.added + f.dropped
	switch kind := p.typ.Kind(); {
	case !f.alike(saved, p, at), kind <= reflect.Complex128, kind == reflect.Array && saved.Len == 0:
		return nil
	case kind == reflect.Array:
		each := f.recast(saved.Elem, p.element(), at.then("[]", "[]"))
		if each == nil {
			return nil
		}
		r.add(move{n: saved.Len, each: each})
	default:
		f.recastFields(r, saved, p, at)
	}
	moved := slices.ContainsFunc(r.moves, func(m move) bool { return m.each != nil || m.from != m.to })
	if !moved && f.added+f.dropped == edited && p.plain && r.from == r.to && p.form.tag == saved.Signature() {
		return nil
	}
	return r
}

func (f *fitter) recastFields(r *Recast, saved *layout.Shape, p *plan, at place) {
	fields, targets := f.match(saved, p, at)
	previous := droppedField
	for i, m := range saved.Members {
		if targets[i] == droppedField {
			continue
		}
		to := fields[targets[i]]
		if p.plain && targets[i] < previous {
			f.refuse(p, at, "its fields were in the order of %.200s, and %s now comes before %s", saved.Text, to.name, fields[previous].name)
		}
		previous = targets[i]
		offset := int(p.typ.Field(to.index).Offset)
		inner := f.recast(m.Shape, to.plan, at.then("."+m.Name, "."+to.name))
		if inner == nil {
			r.add(move{from: m.Offset, to: offset, n: m.Size})
			continue
		}
		for _, part := range inner.moves {
			r.add(move{m.Offset + part.from, offset + part.to, part.n, part.each})
		}
	}
}

// savedSize returns the bytes that one value takes in a run.
func (p *plan) savedSize() int {
	if p.recast != nil {
		return p.recast.from
	}
	return int(p.typ.Size())
}

// readRun fills memory with the values of a run, whose plan is p.
func (d *decoder) readRun(p *plan, to []byte, r run) error {
	recast := p.recast
	if recast == nil {
		return r.read(&d.in, to, 0)
	}
	count := r.size / recast.from
	each := min(max(windowSize/recast.from, 1), count)
	if cap(d.chunk) < each*recast.from {
		var err error
		d.chunk, err = memory.Make[byte](each * recast.from)
		if err != nil {
			return err
		}
	}
	for done := 0; done < count; done += each {
		n := min(each, count-done)
		from := d.chunk[:n*recast.from]
		if err := r.read(&d.in, from, done*recast.from); err != nil {
			return err
		}
		recast.Apply(to[done*recast.to:], from, n)
	}
	return nil
}

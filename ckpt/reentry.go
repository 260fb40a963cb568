package ckpt

import (
	"hash/crc32"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/crc"
	"github.com/railyard-mpi/railyard/internal/layout"
	"github.com/railyard-mpi/railyard/internal/value"
)

// A loop that saves at its top comes back to the same Due and Save after Restore. When
// all ranks restart, that is one more collective for all. For a replacement it is one
// that the others have done, so it must be passed over. A loop that saves at its
// bottom does not come back, and its next call is a real one.
//
// The two are told apart by whether anything has happened since Restore: a message
// sent or reported, or a change in what is protected. If nothing has, then passing over
// a call is right in either kind of loop, since the program is where it was.
//
// What a receive writes before it is reported is no change of the program's. So what
// one may write is left out, and is not even read.

// A reentry is the state of a replacement just after Restore.
type reentry struct {
	activity uint64
	sums     map[stretch]uint32
	// The calls that have yet to be passed over.
	due, save bool
}

// A stretch is a part of a variable, by its offset. That at -1 stands for its length.
type stretch struct {
	of *variable
	at int
}

// maxStretches is the most parts into which a variable in one piece is divided.
const maxStretches = 512

func (m *Manager) newReentry() *reentry {
	return &reentry{activity: m.replay.Activity(), sums: m.sums(), due: true, save: true}
}

// reentering reports whether a call of Save, or else of Due, is to be passed over.
func (m *Manager) reentering(save bool) bool {
	if m.replay == nil || m.replay.reentry == nil {
		return false
	}
	r := m.replay.reentry
	if (save && r.save || !save && r.due) && r.activity == m.replay.Activity() && !r.differs(m.sums()) {
		r.due, r.save = false, !save
		m.replay.Unask()
		return true
	}
	m.replay.reentry = nil
	return false
}

func (r *reentry) differs(sums map[stretch]uint32) bool {
	for part, sum := range sums {
		if was, known := r.sums[part]; known && was != sum {
			return true
		}
	}
	return false
}

// sums returns checksums of the protected data that no receive can change. What cannot
// be saved adds nothing.
func (m *Manager) sums() map[stretch]uint32 {
	receiving := m.replay.Receiving()
	unplaced := slices.Clone(receiving)
	written := func(memory []byte) bool {
		overlaps := func(buf []byte) bool { return layout.Overlap(memory, buf) }
		unplaced = slices.DeleteFunc(unplaced, overlaps)
		return slices.ContainsFunc(receiving, overlaps)
	}
	sums := make(map[stretch]uint32)
	for _, v := range m.variables.all {
		if v.Kind == kindEncoded {
			if len(receiving) == 0 || !reaches(v.v, written) {
				data, _ := value.MarshalVariable(v.v)
				sums[stretch{of: v}] = crc.Sum(data)
			}
			continue
		}
		memory := v.memory()
		sums[stretch{v, -1}] = uint32(len(memory))
		for at, size := 0, 1+len(memory)/maxStretches; at < len(memory); at += size {
			if part := memory[at:min(at+size, len(memory))]; !written(part) {
				sums[stretch{v, at}] = crc.Sum(part)
			}
		}
	}
	for _, v := range m.variables.all {
		// Any memory that is in no other variable may be what a file is written from.
		if v.Kind == kindFile && len(unplaced) == 0 {
			sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
			_ = v.write(sum)
			sums[stretch{of: v}] = sum.Sum32()
		}
	}
	return sums
}

// A walk finds the memory that a variable's saved value lies in.
type walk struct {
	found func(memory []byte)
	seen  map[reference]bool
	plain map[reflect.Type]bool // whether it holds no pointers
}

// A reference is a pointer, a slice or a map.
type reference struct {
	at     uintptr
	length int
	of     reflect.Type
}

// reaches calls is with each piece of v's memory, and reports whether it was true of any.
func reaches(v reflect.Value, is func([]byte) bool) (some bool) {
	w := walk{func(memory []byte) { some = is(memory) || some }, make(map[reference]bool), make(map[reflect.Type]bool)}
	w.visit(v)
	return some
}

func (w *walk) isPlain(t reflect.Type) bool {
	plain, known := w.plain[t]
	if !known {
		plain = layout.Describe(t).Err == nil
		w.plain[t] = plain
	}
	return plain
}

// again reports whether v is a reference that has been followed before.
func (w *walk) again(v reflect.Value) bool {
	var here reference
	switch v.Kind() {
	case reflect.Slice:
		here = reference{v.Pointer(), v.Len(), v.Type()}
	case reflect.Pointer, reflect.Map:
		here = reference{v.Pointer(), 0, v.Type()}
	default:
		return false
	}
	seen := w.seen[here]
	w.seen[here] = true
	return seen
}

func (w *walk) visit(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Invalid:
	case kind == reflect.Slice && w.isPlain(v.Type().Elem()), v.CanAddr() && w.isPlain(v.Type()):
		w.found(layout.Memory(v))
	case w.again(v):
	case kind == reflect.Pointer, kind == reflect.Interface:
		w.visit(v.Elem())
	case kind == reflect.Struct:
		for f, field := range v.Fields() {
			// A field that is not saved may lead to what other goroutines are using.
			if tag := f.Tag.Get("msgpack"); tag != "-" && (f.IsExported() || f.Anonymous || tag != "") {
				w.visit(field)
			}
		}
	case kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
		for _, element := range v.Seq2() {
			w.visit(element)
		}
	}
}

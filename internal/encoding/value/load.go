package value

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A Loader is the inverse of MarshalVariable, for several variables that may share memory.
// It writes through the pointers, and into the slices and maps, that a variable has, so
// whatever else refers to those sees the new contents. Fields that do not travel keep theirs.
//
// No memory is written twice. Of two references to one place, the second stays if it then
// leads to the right contents, and otherwise gets memory of its own.
type Loader struct {
	// Written holds the memory that has been filled, or that the caller will fill before Finish.
	Written layout.Claims

	// shared are the values that others may have written to, which Finish settles.
	shared []share
	// stores put copies that have such values in them back into their maps and interfaces.
	stores []func()
}

// A share is a value whose memory another variable may also refer to, with the contents
// that it must end up with.
type share struct {
	*plan
	to, from reflect.Value
}

// Load gives an addressable value the contents that data encodes. After an error it is as it was.
func (l *Loader) Load(v reflect.Value, data []byte) error {
	p, err := planOf(v.Type())
	if err != nil {
		return err
	}
	decoded := reflect.New(v.Type()).Elem()
	if err := decode(p, decoded, data); err != nil {
		return err
	}
	l.merge(p, v, decoded)
	return nil
}

// Expect has Finish set an addressable value to another, unless it has the same contents by then.
func (l *Loader) Expect(v, contents reflect.Value) error {
	p, err := planOf(v.Type())
	l.shared = append(l.shared, share{p, v, addressable(contents)})
	return err
}

// Finish follows the last Load.
func (l *Loader) Finish() {
	// Giving one reference memory of its own may change what another leads to, so this
	// repeats until nothing changes.
	for before := -1; before != len(l.shared); {
		before = len(l.shared)
		l.shared = slices.DeleteFunc(l.shared, share.separate)
		for _, store := range l.stores {
			store()
		}
	}
}

// separate gives a value memory of its own if its contents are wrong, and reports whether
// they were.
func (s share) separate() bool {
	wrong := !same(s.plan, s.to, s.from)
	if wrong {
		s.to.Set(s.from)
	}
	return wrong
}

// merge gives a value the contents of one that has just been decoded. Both are addressable.
func (l *Loader) merge(p *plan, to, from reflect.Value) {
	switch kind := to.Kind(); {
	case p.plain:
		to.Set(from)
	case p.method != nil:
		l.mergeByMethod(p, to, from)
	case kind == reflect.Struct:
		for _, f := range p.fields {
			l.merge(f.plan, layout.Field(to, f.index), layout.Field(from, f.index))
		}
	case kind == reflect.Array:
		l.elements(p, to, from)
	case kind == reflect.String || to.IsNil() || from.IsNil():
		to.Set(from)
	case kind == reflect.Interface:
		l.dynamic(to, from)
	case kind == reflect.Slice:
		l.slice(p, to, from)
	case kind == reflect.Map:
		if l.claim(p, to, from, layout.ExtentOf(to, 1, reflect.TypeFor[byte]())) {
			l.entries(p, to, from)
		}
	case p.elem.plain:
		l.fill(p, to, from, layout.Memory(to.Elem()), layout.Memory(from.Elem()))
	case l.claim(p, to, from, layout.ExtentOf(to, 1, p.elem.typ)):
		l.merge(p.elem, to.Elem(), from.Elem())
	}
}

// claim reports whether what a reference leads to may be written.
func (l *Loader) claim(p *plan, to, from reflect.Value, at layout.Extent) bool {
	if l.Written.Claim(at) {
		return true
	}
	l.shared = append(l.shared, share{p, to, from})
	return false
}

// fill writes what it may of the memory without pointers that a reference leads to.
func (l *Loader) fill(p *plan, to, from reflect.Value, memory, contents []byte) {
	if !l.Written.Fill(memory, contents) {
		l.shared = append(l.shared, share{p, to, from})
	}
}

// mergeCopy is merge for a value that cannot be changed where it lies, and is put there by store.
func (l *Loader) mergeCopy(p *plan, old, from reflect.Value, store func(reflect.Value)) {
	merged, unsettled := addressable(old), len(l.shared)
	l.merge(p, merged, addressable(from))
	store(merged)
	if len(l.shared) > unsettled {
		l.stores = append(l.stores, func() { store(merged) })
	}
}

func same(p *plan, a, b reflect.Value) bool {
	if p.method == nil && a.Kind() == reflect.Slice && p.elem.plain && p.elem.padding == nil {
		return bytes.Equal(layout.Memory(a), layout.Memory(b))
	}
	first, err := encode(p, a)
	if err != nil {
		return false
	}
	second, err := encode(p, b)
	return err == nil && bytes.Equal(first, second)
}

func (l *Loader) slice(p *plan, to, from reflect.Value) {
	had, n := to.Len(), from.Len()
	if n > to.Cap() {
		if p.elem.plain || had == 0 || !l.Written.Claim(layout.ExtentOf(to, had, p.elem.typ)) {
			to.Set(from)
			return
		}
		// The elements move, as with append, and keep what they refer to.
		moved := reflect.MakeSlice(p.typ, n, n)
		reflect.Copy(moved, to)
		l.elements(p, moved, from)
		to.Set(moved)
		return
	}
	to.SetLen(n)
	if p.elem.plain {
		l.fill(p, to, from, layout.Memory(to), layout.Memory(from))
	} else if l.claim(p, to, from, layout.ExtentOf(to, n, p.elem.typ)) {
		to.Slice(min(had, n), n).Clear()
		l.elements(p, to, from)
	}
}

func (l *Loader) elements(p *plan, to, from reflect.Value) {
	for i := range from.Len() {
		l.merge(p.elem, to.Index(i), from.Index(i))
	}
}

func (l *Loader) entries(p *plan, to, from reflect.Value) {
	old := reflect.MakeMap(p.typ)
	if !p.elem.plain {
		for key, elem := range to.Seq2() {
			old.SetMapIndex(key, elem)
		}
	}
	to.Clear()
	for key, elem := range from.Seq2() {
		if had := old.MapIndex(key); had.IsValid() {
			l.mergeCopy(p.elem, had, elem, func(merged reflect.Value) { to.SetMapIndex(key, merged) })
		} else {
			to.SetMapIndex(key, elem)
		}
	}
}

func (l *Loader) dynamic(to, from reflect.Value) {
	if p, err := planOf(from.Elem().Type()); err == nil && to.Elem().Type() == p.typ {
		l.mergeCopy(p, to.Elem(), from.Elem(), to.Set)
	} else {
		to.Set(from)
	}
}

// mergeByMethod lets a value unmarshal itself where it lies, which keeps what its methods
// leave out. Finish checks it, since they may add to what it had, or write to shared memory.
func (l *Loader) mergeByMethod(p *plan, to, from reflect.Value) {
	data, err := p.method.marshal(from.Addr())
	if err != nil || p.method.unmarshal(to.Addr(), bytes.Clone(data)) != nil {
		to.Set(from)
		return
	}
	l.shared = append(l.shared, share{p, to, from})
}

func addressable(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

package value

import (
	"io"
	"reflect"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A Loader is the inverse of Store, for several variables that may share memory.
// It writes through the pointers, and into the slices and maps, that a variable has, so
// whatever else refers to those sees the new contents. Fields that do not travel keep theirs.
// It allocates only what a variable lacks.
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

// Load gives an addressable value the contents that a source of so many bytes encodes. The
// source must stay readable until Finish. After an error the value may hold anything.
func (l *Loader) Load(v reflect.Value, source io.ReaderAt, size int) error {
	p, err := planOf(v.Type())
	if err != nil {
		return err
	}
	d := newDecoder(input{source: source, size: size})
	defer d.release()
	d.loader = l
	return d.decode(p, v)
}

// Expect has Finish set an addressable value to another, unless it has the same contents by then.
func (l *Loader) Expect(v, contents reflect.Value) error {
	p, err := planOf(v.Type())
	l.shared = append(l.shared, &decodedShare{p, v, addressable(contents)})
	return err
}

// Finish follows the last Load.
func (l *Loader) Finish() error {
	// Giving one reference memory of its own may change what another leads to, so this
	// repeats until nothing changes.
	for before := -1; before != len(l.shared); {
		before = len(l.shared)
		unsettled := l.shared[:0]
		for _, s := range l.shared {
			separated, err := s.separate()
			if err != nil {
				return err
			}
			if !separated {
				unsettled = append(unsettled, s)
			}
		}
		l.shared = unsettled
		for _, store := range l.stores {
			store()
		}
	}
	return nil
}

// share has decode fill a new value, which Finish gives to v unless v then has the same contents.
func (l *Loader) share(p *plan, v reflect.Value, decode func(reflect.Value) error) (reflect.Value, error) {
	decoded := reflect.New(p.typ).Elem()
	if err := decode(decoded); err != nil {
		return decoded, err
	}
	l.shared = append(l.shared, &decodedShare{p, v, decoded})
	return decoded, nil
}

// The decoder calls the methods below for a reference that leads somewhere already.

func (d *decoder) reusePointer(p *plan, v reflect.Value) error {
	l := d.loader
	if l.Written.Claim(layout.ExtentOf(v, 1, p.elem.typ)) {
		d.takeMark(extPointer)
		return d.value(p.elem, v.Elem())
	}
	decoded, err := d.share(p, v, func(v reflect.Value) error { return d.pointer(p, v) },
		func(v reflect.Value) error { return d.reusePointer(p, v) })
	if err == nil && p.elem.plain {
		l.Written.Fill(layout.Memory(v.Elem()), layout.Memory(decoded.Elem()))
	}
	return err
}

func (d *decoder) reuseSlice(p *plan, v reflect.Value, s *sequence) error {
	l, had, n := d.loader, v.Len(), s.length
	anew := func(v reflect.Value) error { return d.newSlice(p, v, s) }
	reuse := func(v reflect.Value) error { return d.reuseSlice(p, v, s) }
	overwritten := p.elem.plain && !p.elem.fitted // nothing stays of what the elements hold
	if n > v.Cap() {
		if overwritten || had == 0 {
			return anew(v)
		}
		if !l.Written.Claim(layout.ExtentOf(v, had, p.elem.typ)) {
			moved, err := d.decodeApart(p, v, anew, reuse)
			v.Set(moved)
			return err
		}
		// The elements move, as with append, and keep what they refer to.
		old := v.Slice(0, had)
		if err := d.makeSlice(v, n); err != nil {
			return err
		}
		reflect.Copy(v, old)
		return d.elements(p, v, s)
	}
	v.SetLen(n)
	if l.Written.Claim(layout.ExtentOf(v, n, p.elem.typ)) {
		if !overwritten && had < n {
			v.Slice(had, n).Clear()
		}
		return d.elements(p, v, s)
	}
	if s.isRun() && overwritten {
		return d.shareRun(p, v, s.run)
	}
	v.SetLen(min(had, n))
	decoded, err := d.share(p, v, anew, reuse)
	v.SetLen(n)
	if err == nil && p.elem.plain {
		l.Written.Fill(layout.Memory(v), layout.Memory(decoded))
	}
	return err
}

func (d *decoder) reuseMap(p *plan, v reflect.Value) error {
	if !d.loader.Written.Claim(layout.ExtentOf(v, 1, reflect.TypeFor[byte]())) {
		_, err := d.share(p, v, func(v reflect.Value) error { return d.newMap(p, v) },
			func(v reflect.Value) error { return d.reuseMap(p, v) })
		return err
	}
	n, err := d.countEntries(p)
	if err != nil {
		return err
	}
	var old reflect.Value
	if p.elem.plain && !p.elem.fitted {
		err = d.allocate(mapSize(p, max(n-v.Len(), 0)), func() {}) // it will grow
	} else {
		err = d.allocate(mapSize(p, max(n, v.Len())), func() { old = reflect.MakeMapWithSize(p.typ, v.Len()) })
	}
	if err != nil {
		return err
	}
	if old.IsValid() {
		for key, elem := range v.Seq2() {
			old.SetMapIndex(key, elem)
		}
	}
	v.Clear()
	return d.entries(p, v, n, old)
}

// reuseEntry gives a map an element that is made from the one it had under a key.
func (d *decoder) reuseEntry(p *plan, v, key, had reflect.Value) error {
	key = addressable(key)
	return d.reuseCopy(p.elem, had, func(elem reflect.Value) { v.SetMapIndex(key, elem) })
}

// reuseCopy decodes into a value that cannot be changed where it lies, and is put there by store.
func (d *decoder) reuseCopy(p *plan, old reflect.Value, store func(reflect.Value)) error {
	l := d.loader
	copied, unsettled := addressable(old), len(l.shared)
	if err := d.value(p, copied); err != nil {
		return err
	}
	store(copied)
	if len(l.shared) > unsettled {
		l.stores = append(l.stores, func() { store(copied) })
	}
	return nil
}

// reuseByMethod lets a value unmarshal itself where it lies, which keeps what its methods
// leave out. Finish checks it, since they may add to what it had, or write to shared memory.
func (d *decoder) reuseByMethod(p *plan, v reflect.Value, data []byte) error {
	decoded, err := d.loader.share(p, v, func(v reflect.Value) error { return d.unmarshal(p, v, data) })
	if err == nil && d.unmarshal(p, v, data) != nil {
		v.Set(decoded)
	}
	return err
}

func addressable(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

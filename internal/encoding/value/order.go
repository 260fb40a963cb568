package value

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/memory"
)

// This file writes the entries of a map in an order that depends only on what they hold, so
// that equal maps have equal encodings. Strings and numbers go by their values, and other
// keys by their encodings. Keys that are then equal, such as NaNs, go by those of their elements.

// An entry is the place of a key and its element in that order.
type entry struct {
	number uint64
	// text is a string key itself, or else the encoding of a key that is no integer. In
	// a whole entry, that of the element follows.
	text  string
	index uint32 // in the copies of the keys and the elements
	whole bool
}

func compareEntries(a, b entry) int {
	if a.number != b.number {
		return cmp.Compare(a.number, b.number)
	}
	return cmp.Compare(a.text, b.text)
}

// sortsByEncoding reports whether two keys of a kind need their encodings to be put in order.
func sortsByEncoding(kind reflect.Kind) bool {
	return kind != reflect.String && (kind < reflect.Int || kind > reflect.Uintptr)
}

func (e *encoder) entries(p *plan, v reflect.Value) error {
	n := v.Len()
	if err := checkLength(n); err != nil {
		return err
	}
	e.memory += mapCost + uint64(n)*uint64(p.key.typ.Size()+p.elem.typ.Size())
	if err := e.w.EncodeMapLen(n); err != nil || n == 0 {
		return err
	}
	var (
		keys, elems reflect.Value
		order       []entry
	)
	err := memory.Guard(memory.Size(n, reflect.TypeFor[entry]().Size()+p.key.typ.Size()+p.elem.typ.Size()), func() {
		keys, elems, order = reflect.MakeSlice(p.keys, n, n), reflect.MakeSlice(p.elems, n, n), make([]entry, n)
	})
	if err != nil {
		return err
	}
	for i, it := 0, v.MapRange(); i < n && it.Next(); i++ {
		keys.Index(i).SetIterKey(it)
		elems.Index(i).SetIterValue(it)
	}
	if err := e.sort(p, order, keys, elems); err != nil {
		return err
	}
	encoded := sortsByEncoding(p.key.typ.Kind())
	for _, next := range order {
		if encoded {
			err = e.out.lend(layout.StringBytes(next.text), nil)
		} else {
			err = e.value(p.key, keys.Index(int(next.index)))
		}
		if err == nil && !next.whole {
			err = e.value(p.elem, elems.Index(int(next.index)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sort fills in the order of a map's entries.
func (e *encoder) sort(p *plan, order []entry, keys, elems reflect.Value) (err error) {
	encoded := sortsByEncoding(p.key.typ.Kind())
	for i := range order {
		key := keys.Index(i)
		order[i] = entry{number: rankOf(key), index: uint32(i)}
		if key.Kind() == reflect.String {
			order[i].text = key.String()
		} else if encoded {
			if order[i].text, err = e.aside(p.key, key); err != nil {
				return err
			}
		}
	}
	slices.SortFunc(order, compareEntries)
	for rest := order; encoded && len(rest) > 0; {
		equal := 1
		for equal < len(rest) && compareEntries(rest[0], rest[equal]) == 0 {
			equal++
		}
		if equal > 1 {
			if err := e.breakTie(p, rest[:equal], elems); err != nil {
				return err
			}
		}
		rest = rest[equal:]
	}
	return nil
}

func (e *encoder) breakTie(p *plan, tied []entry, elems reflect.Value) error {
	for i := range tied {
		elem, err := e.aside(p.elem, elems.Index(int(tied[i].index)))
		if err != nil {
			return err
		}
		tied[i].text += elem
		tied[i].whole = true
	}
	slices.SortFunc(tied, compareEntries)
	return nil
}

// rankOf returns a number that rises with a key that is a number, and is 0 for any other.
func rankOf(key reflect.Value) uint64 {
	const sign = 1 << 63
	switch {
	case key.CanInt():
		return uint64(key.Int()) ^ sign
	case key.CanUint():
		return key.Uint()
	case !key.CanFloat() || math.IsNaN(key.Float()):
		return 0
	case math.Signbit(key.Float()):
		return ^math.Float64bits(key.Float())
	}
	return math.Float64bits(key.Float()) | sign
}

// aside returns the encoding of a part of the value, and does not write it.
func (e *encoder) aside(p *plan, v reflect.Value) (string, error) {
	outer := e.out
	e.out = output{}
	defer func() {
		e.out.close()
		e.out = outer
	}()
	if err := e.out.open(nil); err != nil {
		return "", err
	}
	if err := e.value(p, v); err != nil {
		return "", err
	}
	b, err := e.out.join(nil)
	if err != nil {
		return "", err
	}
	defer b.Release()
	var text string
	err = memory.Guard(len(b.Bytes), func() { text = string(b.Bytes) })
	return text, err
}

package value

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/memory"
)

// shallow is the depth to which the encoder goes before it looks for cycles,
// so that most values never pay for that.
const shallow = 16

// An encoder walks one value. Every reflect.Value given to it is addressable.
type encoder struct {
	out    output
	w      *msgpack.Encoder // writes to out
	depth  int
	inside map[reference]bool // what the walk has entered and not left
	memory uint64             // what the decoder will count
}

type reference struct {
	typ     reflect.Type
	address uintptr
	length  int
}

func encode(p *plan, v reflect.Value) ([]byte, error) {
	var e encoder
	e.w = msgpack.NewEncoder(&e.out)
	if err := e.value(p, v); err != nil {
		return nil, err
	}
	if e.memory > memoryLimit(len(e.out.data)) {
		return nil, fmt.Errorf("the value takes %d bytes of memory for %d encoded, and no receiver accepts more than %d for each",
			e.memory, len(e.out.data), MaxExpansion)
	}
	return e.out.data, nil
}

func (e *encoder) value(p *plan, v reflect.Value) error {
	switch {
	case p.typ.Size() == 0:
		return e.w.EncodeMapLen(0)
	case p.raw:
		return e.raw(p, v)
	case p.method != nil:
		data, err := p.method.marshal(v.Addr())
		if err != nil {
			return fmt.Errorf("marshaling a %v: %w", p.typ, err)
		}
		return e.extension(extMethod, nil, data)
	case v.CanInt():
		return e.w.EncodeInt(v.Int())
	case v.CanUint():
		return e.w.EncodeUint(v.Uint())
	}
	switch v.Kind() {
	case reflect.Bool:
		return e.w.EncodeBool(v.Bool())
	case reflect.Float32:
		// Not v.Float, which would change the bits of a signalling NaN.
		return e.w.EncodeFloat32(layout.Slice[float32](layout.Memory(v), 1)[0])
	case reflect.Float64:
		return e.w.EncodeFloat64(v.Float())
	case reflect.String:
		if err := checkLength(v.Len()); err != nil {
			return err
		}
		return e.w.EncodeString(v.String())
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		if v.IsNil() {
			return e.w.EncodeNil()
		}
	}
	e.depth++
	if e.depth > MaxDepth {
		return errDepth
	}
	err := e.nested(p, v)
	e.depth--
	return err
}

func (e *encoder) nested(p *plan, v reflect.Value) error {
	kind := v.Kind()
	if e.depth > shallow && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) {
		ref := reference{typ: p.typ, address: v.Pointer()}
		if kind == reflect.Slice {
			ref.length = v.Len()
		}
		if e.inside[ref] {
			return fmt.Errorf("the value is cyclic: a %v leads back to itself", p.typ)
		}
		if e.inside == nil {
			e.inside = make(map[reference]bool)
		}
		e.inside[ref] = true
		defer delete(e.inside, ref)
	}
	switch kind {
	case reflect.Pointer:
		return e.pointer(p, v)
	case reflect.Interface:
		return e.dynamic(v.Elem())
	case reflect.Struct:
		return e.fields(p, v)
	case reflect.Map:
		return e.entries(p, v)
	case reflect.Slice:
		e.memory += uint64(v.Len()) * uint64(p.elem.typ.Size())
		if p.elem.raw {
			return e.raw(p.elem, v)
		}
	}
	return e.elements(p, v)
}

func checkLength(n int) error {
	if uint64(n) > math.MaxUint32 {
		return fmt.Errorf("a part of the value has length %d, and msgpack allows %d", n, uint32(math.MaxUint32))
	}
	return nil
}

// raw writes v, which is of elem's type or a slice of it, as memory with its padding zeroed.
func (e *encoder) raw(elem *plan, v reflect.Value) error {
	contents := layout.Memory(v)
	if err := e.extension(extMemory, binary.LittleEndian.AppendUint32(nil, elem.signature), contents); err != nil {
		return err
	}
	elem.padding.Clear(e.out.data[len(e.out.data)-len(contents):])
	return nil
}

func (e *encoder) extension(ext int8, head, body []byte) error {
	n := len(head) + len(body)
	if err := checkLength(n); err != nil {
		return err
	}
	if err := e.w.EncodeExtHeader(ext, n); err != nil {
		return err
	}
	if _, err := e.out.Write(head); err != nil {
		return err
	}
	_, err := e.out.Write(body)
	return err
}

func (e *encoder) pointer(p *plan, v reflect.Value) error {
	e.memory += uint64(p.elem.typ.Size())
	start := len(e.out.data)
	if err := e.value(p.elem, v.Elem()); err != nil {
		return err
	}
	// A pointer is written as what it points to, unless that could be taken
	// for the pointer's own nil or mark.
	target := e.out.data[start:]
	if _, again := marked(target, extPointer); again || target[0] == msgpcode.Nil {
		m := newMark(extPointer, 0)
		return e.out.insert(start, m[:])
	}
	return nil
}

// dynamic writes the content of an interface.
func (e *encoder) dynamic(v reflect.Value) error {
	t := v.Type()
	if !isNatural(v.Interface()) {
		code := slices.Index(dynamicTypes, t)
		if code < 0 {
			return fmt.Errorf("an interface holds a %v, and the receiver could not tell that: it may hold only "+
				"predeclared types, time.Time, time.Duration, and slices and string-keyed maps of those", t)
		}
		m := newMark(extDynamicType, byte(code))
		if _, err := e.out.Write(m[:]); err != nil {
			return err
		}
	}
	p, err := planOf(t)
	if err != nil {
		return err
	}
	e.memory += uint64(t.Size())
	return e.value(p, addressable(v))
}

func (e *encoder) fields(p *plan, v reflect.Value) error {
	if err := e.w.EncodeMapLen(len(p.fields)); err != nil {
		return err
	}
	for _, f := range p.fields {
		if err := e.w.EncodeString(f.name); err != nil {
			return err
		}
		if err := e.value(f.plan, layout.Field(v, f.index)); err != nil {
			return inField(p.typ, f.index, err)
		}
	}
	return nil
}

func (e *encoder) elements(p *plan, v reflect.Value) error {
	if err := checkLength(v.Len()); err != nil {
		return err
	}
	if p.elem.typ.Kind() == reflect.Uint8 {
		return e.w.EncodeBytes(layout.Memory(v))
	}
	err := e.w.EncodeArrayLen(v.Len())
	for i := 0; err == nil && i < v.Len(); i++ {
		err = e.value(p.elem, v.Index(i))
	}
	return err
}

// entries writes a map in the order that Go gives, and then sorts what it wrote.
func (e *encoder) entries(p *plan, v reflect.Value) error {
	if err := checkLength(v.Len()); err != nil {
		return err
	}
	if err := e.w.EncodeMapLen(v.Len()); err != nil {
		return err
	}
	e.memory += mapCost + uint64(v.Len())*uint64(p.key.typ.Size()+p.elem.typ.Size())

	type entry struct {
		key        reflect.Value
		start, end int
	}
	var entries []entry
	size := memory.Size(v.Len(), reflect.TypeFor[entry]().Size()+p.key.typ.Size()) // the keys are copied too
	if err := memory.Guard(size, func() { entries = make([]entry, 0, v.Len()) }); err != nil {
		return err
	}
	first := len(e.out.data)
	elem := reflect.New(p.elem.typ).Elem()
	for it := v.MapRange(); it.Next(); {
		key, start := reflect.New(p.key.typ).Elem(), len(e.out.data)
		key.SetIterKey(it)
		elem.SetIterValue(it)
		if err := e.value(p.key, key); err != nil {
			return err
		}
		if err := e.value(p.elem, elem); err != nil {
			return err
		}
		entries = append(entries, entry{key, start - first, len(e.out.data) - first})
	}
	if len(entries) < 2 {
		return nil
	}

	written, err := clone(e.out.data[first:])
	if err != nil {
		return err
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if order := compareKeys(a.key, b.key); order != 0 {
			return order
		}
		return bytes.Compare(written[a.start:a.end], written[b.start:b.end])
	})
	for _, entry := range entries {
		first += copy(e.out.data[first:], written[entry.start:entry.end])
	}
	return nil
}

// compareKeys orders strings and numbers, and finds other keys equal.
func compareKeys(a, b reflect.Value) int {
	switch {
	case a.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	}
	return 0
}

package value

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// shallow is the depth to which the encoder goes before it looks for cycles,
// so that most values never pay for that.
const shallow = 16

// An encoder walks one value. Every reflect.Value given to it is addressable, and its memory
// must stay as it is afterwards, since the output may borrow it.
type encoder struct {
	out    output
	w      *msgpack.Encoder // writes to out
	depth  int
	inside map[reference]bool // what the walk has entered and not left
	memory uint64             // what the decoder will count
	// maxPiece is the length of the longest run that is not divided.
	maxPiece int
	scratch  [8]byte
}

type reference struct {
	typ     reflect.Type
	address uintptr
	length  int
}

var encoders = sync.Pool{New: func() any {
	e := new(encoder)
	e.w = msgpack.NewEncoder(&e.out)
	return e
}}

func newEncoder() *encoder {
	e := encoders.Get().(*encoder)
	e.depth, e.memory, e.maxPiece = 0, 0, maxPiece
	return e
}

func (e *encoder) release() {
	e.out.close()
	encoders.Put(e)
}

// encode writes a whole value to e.out, which passes it to sink unless that is nil.
func (e *encoder) encode(p *plan, v reflect.Value, sink Sink) error {
	if err := e.out.open(sink); err != nil {
		return err
	}
	if err := e.value(p, v); err != nil {
		return err
	}
	if e.memory > memoryLimit(e.out.size) {
		return fmt.Errorf("the value takes %d bytes of memory for %d encoded, and no receiver accepts more than %d for each",
			e.memory, e.out.size, MaxExpansion)
	}
	return nil
}

func (e *encoder) value(p *plan, v reflect.Value) error {
	switch {
	case p.typ.Size() == 0:
		return e.w.EncodeMapLen(0)
	case p.raw:
		return e.piece(p, layout.Memory(v))
	case p.method != nil:
		return e.method(p, v)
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
		return e.text(v.String())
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
	}
	// A number on its own is shorter and no slower as an array.
	if p.elem.form == (form{}) || p.elem.form.ext == extNumbers && v.Len() < 2 {
		return e.elements(p, v)
	}
	return e.run(p.elem, layout.Memory(v))
}

func checkLength(n int) error {
	if uint64(n) > math.MaxUint32 {
		return fmt.Errorf("a part of the value has length %d, and msgpack allows %d", n, uint32(math.MaxUint32))
	}
	return nil
}

func (e *encoder) text(s string) error {
	if len(s) <= math.MaxUint16 {
		return e.w.EncodeString(s)
	}
	if err := checkLength(len(s)); err != nil {
		return err
	}
	if _, err := e.out.Write(binary.BigEndian.AppendUint32(append(e.scratch[:0], msgpcode.Str32), uint32(len(s)))); err != nil {
		return err
	}
	return e.out.lend(layout.StringBytes(s), nil)
}

func (e *encoder) method(p *plan, v reflect.Value) error {
	data, err := p.method.marshal(v.Addr())
	if err != nil {
		return fmt.Errorf("marshaling a %v: %w", p.typ, err)
	}
	if err := checkLength(len(data)); err != nil {
		return err
	}
	if err := e.w.EncodeExtHeader(extMethod, len(data)); err != nil {
		return err
	}
	_, err = e.out.Write(data) // not lent, since the method may use the memory again
	return err
}

func (e *encoder) mark(ext, payload byte) error {
	m := newMark(ext, payload)
	_, err := e.out.Write(append(e.scratch[:0], m[:]...))
	return err
}

// pointer writes a pointer as what it points to, after a mark if that could be taken for
// the pointer's own nil or mark.
func (e *encoder) pointer(p *plan, v reflect.Value) error {
	e.memory += uint64(p.elem.typ.Size())
	if leadsToNil(p.elem, v.Elem()) {
		if err := e.mark(extPointer, 0); err != nil {
			return err
		}
	}
	return e.value(p.elem, v.Elem())
}

// leadsToNil reports whether a value is written as nil, or as pointers that end in nil.
func leadsToNil(p *plan, v reflect.Value) bool {
	for range MaxDepth { // beyond which the walk fails anyway
		switch kind := v.Kind(); {
		case p.method != nil:
			return false
		case kind == reflect.Pointer && !v.IsNil():
			p, v = p.elem, v.Elem()
		default:
			return (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map || kind == reflect.Interface) && v.IsNil()
		}
	}
	return false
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
		if err := e.mark(extDynamicType, byte(code)); err != nil {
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
	err := e.w.EncodeArrayLen(v.Len())
	for i := 0; err == nil && i < v.Len(); i++ {
		err = e.value(p.elem, v.Index(i))
	}
	return err
}

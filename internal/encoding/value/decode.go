package value

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/memory"
)

var errShort = errors.New("the data ends in the middle of a value")

// A decoder fills one value. Every reflect.Value given to it is addressable
// and zero. It looks at each code before the library does, which would turn a
// nil into a number and wrap a number that is too large.
type decoder struct {
	data   []byte
	in     bytes.Reader     // over data
	r      *msgpack.Decoder // reads from in, and never ahead
	depth  int
	memory uint64 // what may still be allocated
	// unguarded is what has been allocated in pieces too small for memory.Guard to count.
	unguarded int
}

func decode(p *plan, v reflect.Value, data []byte) error {
	d := decoder{data: data, memory: memoryLimit(len(data))}
	d.in.Reset(data)
	d.r = msgpack.NewDecoder(&d.in)
	if err := d.value(p, v); err != nil {
		return err
	}
	if d.in.Len() > 0 {
		return fmt.Errorf("%d bytes follow the value", d.in.Len())
	}
	return nil
}

func (d *decoder) rest() []byte { return d.data[len(d.data)-d.in.Len():] }

// take consumes n bytes, and returns them without copying.
func (d *decoder) take(n int) ([]byte, error) {
	rest := d.rest()
	if n < 0 || n > len(rest) {
		return nil, errShort
	}
	_, err := d.in.Seek(int64(n), io.SeekCurrent)
	return rest[:n], err
}

// takeMark consumes the mark of an extension, if that comes next.
func (d *decoder) takeMark(ext byte) (payload byte, ok bool) {
	payload, ok = marked(d.rest(), ext)
	if ok {
		_, _ = d.take(len(mark{})) // marked has seen that many
	}
	return payload, ok
}

// count reads the length of an array or a map, each element of which needs a byte at least.
func (d *decoder) count(read func() (int, error)) (int, error) {
	n, err := read()
	if err != nil || n < 0 || n > d.in.Len() {
		return 0, errShort
	}
	return n, nil
}

// text consumes a string or a run of bytes.
func (d *decoder) text() ([]byte, error) {
	n, err := d.r.DecodeBytesLen()
	if err != nil {
		return nil, errShort
	}
	return d.take(n)
}

// reserve must come before n values of a size are allocated.
func (d *decoder) reserve(n int, size uintptr) error {
	if size != 0 && uint64(n) > d.memory/uint64(size) {
		return fmt.Errorf("%d bytes of data ask for more than %d of memory", len(d.data), memoryLimit(len(d.data)))
	}
	d.memory -= uint64(n) * uint64(size)
	return nil
}

// allocate calls f, which takes size bytes from the heap, unless the process has no
// room for them.
func (d *decoder) allocate(size int, f func()) error {
	d.unguarded += size
	if d.unguarded < memory.Small {
		f()
		return nil
	}
	size, d.unguarded = d.unguarded, 0
	return memory.Guard(size, f)
}

// newValue returns a pointer to a zero value of a type.
func (d *decoder) newValue(t reflect.Type) (pointer reflect.Value, err error) {
	if err := d.reserve(1, t.Size()); err != nil {
		return pointer, err
	}
	err = d.allocate(int(t.Size()), func() { pointer = reflect.New(t) })
	return pointer, err
}

func mismatch(code byte, t reflect.Type) error {
	if found := naturalType(code); found != nil {
		return fmt.Errorf("a value like %v does not fit %v", found, t)
	}
	return fmt.Errorf("a value with msgpack code %#x does not fit %v", code, t)
}

func (d *decoder) value(p *plan, v reflect.Value) error {
	kind := v.Kind()
	if kind != reflect.Interface && kind != reflect.Pointer {
		d.takeMark(extDynamicType) // the receiver names a type itself
	}
	if d.in.Len() == 0 {
		return errShort
	}
	code := d.rest()[0]
	switch {
	case p.typ.Size() == 0:
		if code != msgpcode.FixedMapLow {
			return mismatch(code, p.typ)
		}
		_, err := d.take(1)
		return err
	case p.raw:
		return d.raw(p, v, code)
	case p.method != nil:
		return d.method(p, v, code)
	case kind <= reflect.Float64 || kind == reflect.String:
		return d.scalar(v, code)
	case code == msgpcode.Nil && kind != reflect.Struct && kind != reflect.Array:
		return d.r.DecodeNil()
	}
	d.depth++
	if d.depth > MaxDepth {
		return errDepth
	}
	err := d.nested(p, v, code)
	d.depth--
	return err
}

func (d *decoder) nested(p *plan, v reflect.Value, code byte) error {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		d.takeMark(extPointer)
		pointer, err := d.newValue(p.elem.typ)
		if err != nil {
			return err
		}
		v.Set(pointer)
		return d.value(p.elem, v.Elem())
	case kind == reflect.Interface:
		return d.dynamic(v, code)
	case kind == reflect.Struct && isMap(code):
		return d.fields(p, v)
	case kind == reflect.Map && isMap(code):
		return d.entries(p, v)
	case kind == reflect.Slice && p.elem.raw:
		return d.raw(p.elem, v, code)
	case kind == reflect.Slice && p.elem.typ.Kind() == reflect.Uint8 && msgpcode.IsBin(code):
		contents, err := d.text()
		if err != nil {
			return err
		}
		return d.fill(v, contents)
	case (kind == reflect.Slice || kind == reflect.Array) && isArray(code):
		return d.elements(p, v)
	}
	return mismatch(code, p.typ)
}

func (d *decoder) scalar(v reflect.Value, code byte) error {
	switch kind := v.Kind(); {
	case kind == reflect.Bool && (code == msgpcode.True || code == msgpcode.False):
		b, err := d.r.DecodeBool()
		v.SetBool(b)
		return err
	case kind == reflect.String && msgpcode.IsString(code):
		text, err := d.text()
		if err != nil {
			return err
		}
		return d.allocate(len(text), func() { v.SetString(string(text)) })
	case kind == reflect.Float32 && code == msgpcode.Float:
		f, err := d.r.DecodeFloat32()
		layout.Slice[float32](layout.Memory(v), 1)[0] = f
		return err
	case kind == reflect.Float64 && (code == msgpcode.Float || code == msgpcode.Double):
		f, err := d.r.DecodeFloat64()
		v.SetFloat(f)
		return err
	case (v.CanInt() || v.CanUint()) && isInteger(code):
		return d.integer(v, code)
	}
	return mismatch(code, v.Type())
}

func (d *decoder) integer(v reflect.Value, code byte) error {
	bits, err := d.r.DecodeUint64()
	if err != nil {
		return errShort
	}
	high := bits > math.MaxInt64
	negative := high && code != msgpcode.Uint64
	switch {
	case v.CanInt() && high == negative && !v.OverflowInt(int64(bits)):
		v.SetInt(int64(bits))
	case v.CanUint() && !negative && !v.OverflowUint(bits):
		v.SetUint(bits)
	case negative:
		return fmt.Errorf("%d does not fit %v", int64(bits), v.Type())
	default:
		return fmt.Errorf("%d does not fit %v", bits, v.Type())
	}
	return nil
}

// extension consumes an extension of the wanted kind, for a value of type t.
func (d *decoder) extension(want int8, code byte, t reflect.Type) ([]byte, error) {
	if !msgpcode.IsExt(code) {
		return nil, mismatch(code, t)
	}
	ext, n, err := d.r.DecodeExtHeader()
	if err != nil {
		return nil, errShort
	}
	if ext != want {
		return nil, fmt.Errorf("msgpack extension %d does not fit %v", ext, t)
	}
	return d.take(n)
}

func (d *decoder) method(p *plan, v reflect.Value, code byte) error {
	data, err := d.extension(extMethod, code, p.typ)
	if err != nil {
		return err
	}
	if err := d.allocate(len(data), func() { data = bytes.Clone(data) }); err != nil {
		return err
	}
	if err := p.method.unmarshal(v.Addr(), data); err != nil {
		return fmt.Errorf("unmarshaling a %v: %w", p.typ, err)
	}
	return nil
}

// raw fills v, which is of elem's type or a slice of it, with plain memory.
func (d *decoder) raw(elem *plan, v reflect.Value, code byte) error {
	data, err := d.extension(extMemory, code, v.Type())
	if err != nil {
		return err
	}
	if len(data) < 4 || binary.LittleEndian.Uint32(data) != elem.signature {
		return fmt.Errorf("the sender's type differs in layout from %v", elem.typ)
	}
	return d.fill(v, data[4:])
}

// fill copies contents to v, and first gives it its length if it is a slice.
func (d *decoder) fill(v reflect.Value, contents []byte) error {
	if v.Kind() == reflect.Slice {
		if err := d.makeSlice(v, len(contents)/int(v.Type().Elem().Size())); err != nil {
			return err
		}
	}
	target := layout.Memory(v)
	if len(target) != len(contents) {
		return fmt.Errorf("%d bytes do not fit %v", len(contents), v.Type())
	}
	copy(target, contents)
	return nil
}

func (d *decoder) makeSlice(v reflect.Value, n int) error {
	if err := d.reserve(n, v.Type().Elem().Size()); err != nil {
		return err
	}
	return d.allocate(n*int(v.Type().Elem().Size()), func() { v.Set(reflect.MakeSlice(v.Type(), n, n)) })
}

func (d *decoder) dynamic(v reflect.Value, code byte) error {
	t := naturalType(code)
	if index, ok := d.takeMark(extDynamicType); ok {
		if int(index) >= len(dynamicTypes) {
			return fmt.Errorf("an interface holds a type with the unknown code %d", index)
		}
		t = dynamicTypes[index]
	}
	if t == nil {
		return mismatch(code, v.Type())
	}
	p, err := planOf(t)
	if err != nil {
		return err
	}
	pointer, err := d.newValue(t)
	if err != nil {
		return err
	}
	content := pointer.Elem()
	if err := d.value(p, content); err != nil {
		return err
	}
	v.Set(content)
	return nil
}

func (d *decoder) elements(p *plan, v reflect.Value) error {
	n, err := d.count(d.r.DecodeArrayLen)
	switch {
	case err != nil:
	case v.Kind() == reflect.Slice:
		err = d.makeSlice(v, n)
	case n != v.Len():
		err = fmt.Errorf("%d elements do not fit %v", n, p.typ)
	}
	for i := 0; err == nil && i < n; i++ {
		err = d.value(p.elem, v.Index(i))
	}
	return err
}

func (d *decoder) fields(p *plan, v reflect.Value) error {
	n, err := d.count(d.r.DecodeMapLen)
	if err != nil {
		return err
	}
	var few [32]bool
	seen := few[:]
	if len(p.fields) > len(few) {
		seen = make([]bool, len(p.fields))
	}
	for range n {
		if rest := d.rest(); len(rest) > 0 && !msgpcode.IsString(rest[0]) {
			return fmt.Errorf("a map whose keys are not strings does not fit %v", p.typ)
		}
		name, err := d.text()
		if err != nil {
			return err
		}
		i, ok := p.byName[string(name)]
		if !ok {
			return fmt.Errorf("%v has no field %.64q", p.typ, name)
		}
		f := p.fields[i]
		if seen[i] {
			return inField(p.typ, f.index, errors.New("the data has it twice"))
		}
		seen[i] = true
		if err := d.value(f.plan, layout.Field(v, f.index)); err != nil {
			return inField(p.typ, f.index, err)
		}
	}
	return nil
}

func (d *decoder) entries(p *plan, v reflect.Value) error {
	n, err := d.count(d.r.DecodeMapLen)
	if err != nil {
		return err
	}
	if err := cmp.Or(d.reserve(1, mapCost), d.reserve(n, p.key.typ.Size()+p.elem.typ.Size())); err != nil {
		return err
	}
	// A map has a byte of control for each slot, and up to three slots for each entry.
	size := mapCost + 3*n*int(p.key.typ.Size()+p.elem.typ.Size()+1)
	if err := d.allocate(size, func() { v.Set(reflect.MakeMapWithSize(p.typ, n)) }); err != nil {
		return err
	}
	if n == 0 {
		return nil
	}
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for i := range n {
		key.SetZero()
		elem.SetZero()
		if err := d.value(p.key, key); err != nil {
			return err
		}
		if !key.Comparable() {
			return fmt.Errorf("a key of a %v holds a slice or a map", p.typ)
		}
		if err := d.value(p.elem, elem); err != nil {
			return err
		}
		v.SetMapIndex(key, elem)
		if v.Len() != i+1 {
			return fmt.Errorf("the data has a key of a %v twice", p.typ)
		}
	}
	return nil
}

package value

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/memory"
)

// A decoder fills one value. Every reflect.Value given to it is addressable, and is zero
// unless there is a loader. It looks at each code before the library does, which would turn a
// nil into a number and wrap a number that is too large.
type decoder struct {
	in     input
	r      *msgpack.Decoder // reads from in
	loader *Loader          // decides what becomes of the memory that the value has already
	depth  int
	memory uint64 // what may still be allocated
	// unguarded is what has been allocated in pieces too small for memory.Guard to count.
	unguarded int
	// spare is the size of the memory that the input lies in, while a slice may still keep that.
	spare int
	spans []span // of the latest run
	chunk []byte // for a run that is being recast
}

var decoders = sync.Pool{New: func() any {
	d := new(decoder)
	d.r = msgpack.NewDecoder(&d.in)
	return d
}}

func newDecoder(in input) *decoder {
	d := decoders.Get().(*decoder)
	d.in, d.memory = in, memoryLimit(in.size)
	return d
}

func (d *decoder) release() {
	*d = decoder{r: d.r, spans: d.spans}
	decoders.Put(d)
}

// decode reads the whole input into a value.
func (d *decoder) decode(p *plan, v reflect.Value) error {
	_, _ = d.in.skip(fillerLength(d.in.peek(maxFiller))) // which is no more than it was shown
	err := d.value(p, v)
	if err == nil && d.in.left() > 0 {
		err = fmt.Errorf("%d bytes follow the value", d.in.left())
	}
	return cmp.Or(d.in.err, err)
}

// takeMark consumes the mark of an extension, if that comes next.
func (d *decoder) takeMark(ext byte) (payload byte, ok bool) {
	payload, ok = marked(d.in.peek(len(mark{})), ext)
	if ok {
		_, _ = d.in.skip(len(mark{})) // marked has seen that many
	}
	return payload, ok
}

// count reads the length of an array or a map, each element of which needs a byte at least.
func (d *decoder) count(read func() (int, error)) (int, error) {
	n, err := read()
	if err != nil || n < 0 || n > d.in.left() {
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
	return d.in.take(n)
}

// reserve must come before n values of a size are allocated.
func (d *decoder) reserve(n int, size uintptr) error {
	if size != 0 && uint64(n) > d.memory/uint64(size) {
		return fmt.Errorf("%d bytes of data ask for more than %d of memory", d.in.size, memoryLimit(d.in.size))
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
	rest := d.in.peek(1)
	if len(rest) == 0 {
		return errShort
	}
	code := rest[0]
	switch {
	case p.savedSize() == 0 && (!p.fitted || p.recast != nil):
		if code != msgpcode.FixedMapLow {
			return mismatch(code, p.typ)
		}
		_, err := d.in.take(1)
		return err
	case p.raw:
		return d.raw(p, v)
	case p.method != nil:
		return d.method(p, v, code)
	case kind <= reflect.Float64 || kind == reflect.String:
		return d.scalar(v, code)
	case code == msgpcode.Nil && kind != reflect.Struct && kind != reflect.Array:
		v.SetZero()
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
	case kind == reflect.Pointer && !v.IsNil():
		return d.reusePointer(p, v)
	case kind == reflect.Pointer:
		return d.pointer(p, v)
	case kind == reflect.Interface:
		return d.dynamic(v, code)
	case kind == reflect.Struct && isMap(code):
		return d.fields(p, v)
	case kind == reflect.Map && isMap(code) && !v.IsNil():
		return d.reuseMap(p, v)
	case kind == reflect.Map && isMap(code):
		return d.newMap(p, v)
	case kind == reflect.Slice || kind == reflect.Array:
		return d.sequence(p, v, code)
	}
	return mismatch(code, p.typ)
}

// pointer gives a nil pointer something to point to.
func (d *decoder) pointer(p *plan, v reflect.Value) error {
	d.takeMark(extPointer)
	pointer, err := d.newValue(p.elem.typ)
	if err != nil {
		return err
	}
	v.Set(pointer)
	return d.value(p.elem, v.Elem())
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

func (d *decoder) method(p *plan, v reflect.Value, code byte) error {
	if !msgpcode.IsExt(code) {
		return mismatch(code, p.typ)
	}
	ext, n, err := d.r.DecodeExtHeader()
	if err != nil {
		return errShort
	}
	if ext != extMethod {
		return fmt.Errorf("msgpack extension %d does not fit %v", ext, p.typ)
	}
	data, err := d.in.take(n)
	if err != nil {
		return err
	}
	if d.loader != nil && !v.IsZero() {
		return d.reuseByMethod(p, v, data)
	}
	return d.unmarshal(p, v, data)
}

// unmarshal gives a value's own method a copy of data, which it may keep.
func (d *decoder) unmarshal(p *plan, v reflect.Value, data []byte) error {
	if err := d.allocate(len(data), func() { data = bytes.Clone(data) }); err != nil {
		return err
	}
	if err := p.method.unmarshal(v.Addr(), data); err != nil {
		return fmt.Errorf("unmarshaling a %v: %w", p.typ, err)
	}
	return nil
}

func (d *decoder) dynamic(v reflect.Value, code byte) error {
	t := naturalType(code)
	if index, ok := d.takeMark(extDynamicType); ok {
		if int(index) >= len(dynamicTypes) {
			return fmt.Errorf("an interface holds a type with the unknown code %d", index)
		}
		t = dynamicTypes[index]
	} else if numbersAhead(d.in.peek(maxExtHeader)) {
		t = reflect.TypeFor[[]any]()
	}
	if t == nil {
		return mismatch(code, v.Type())
	}
	p, err := planOf(t)
	if err != nil {
		return err
	}
	if !v.IsNil() && v.Elem().Type() == t {
		return d.reuseCopy(p, v.Elem(), v.Set)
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
		if rest := d.in.peek(1); len(rest) > 0 && !msgpcode.IsString(rest[0]) {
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
		if i == droppedField {
			if err := d.skip(); err != nil {
				return err
			}
			continue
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
	for i := 0; !p.fitted && n < len(p.fields) && i < len(p.fields); i++ {
		if !seen[i] {
			layout.Field(v, p.fields[i].index).SetZero()
		}
	}
	return nil
}

// countEntries reads the length of a map, and reserves its memory.
func (d *decoder) countEntries(p *plan) (int, error) {
	n, err := d.count(d.r.DecodeMapLen)
	if err != nil {
		return 0, err
	}
	return n, cmp.Or(d.reserve(1, mapCost), d.reserve(n, p.key.typ.Size()+p.elem.typ.Size()))
}

// mapSize returns the most that a map of n entries takes. It has a byte of control for each
// slot, and up to three slots for each entry.
func mapSize(p *plan, n int) int { return mapCost + 3*n*int(p.key.typ.Size()+p.elem.typ.Size()+1) }

func (d *decoder) newMap(p *plan, v reflect.Value) error {
	n, err := d.countEntries(p)
	if err != nil {
		return err
	}
	if err := d.allocate(mapSize(p, n), func() { v.Set(reflect.MakeMapWithSize(p.typ, n)) }); err != nil {
		return err
	}
	return d.entries(p, v, n, reflect.Value{})
}

// entries puts n entries in an empty map. If old is valid, it has the elements that the map had.
func (d *decoder) entries(p *plan, v reflect.Value, n int, old reflect.Value) error {
	if n == 0 {
		return nil
	}
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for i := range n {
		key.SetZero()
		if err := d.value(p.key, key); err != nil {
			return err
		}
		if !key.Comparable() {
			return fmt.Errorf("a key of a %v holds a slice or a map", p.typ)
		}
		var err error
		if old.IsValid() && old.MapIndex(key).IsValid() {
			err = d.reuseEntry(p, v, key, old.MapIndex(key))
		} else {
			elem.SetZero()
			err = d.value(p.elem, elem)
			v.SetMapIndex(key, elem)
		}
		if err != nil {
			return err
		}
		if v.Len() != i+1 {
			return fmt.Errorf("the data has a key of a %v twice", p.typ)
		}
	}
	return nil
}

package value

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"reflect"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// This file has what a loader needs besides, to fill a value whose type has changed.

// LoadFitted is Load for the encoding of the type that a fitting leads from. The fitting may be nil.
func (l *Loader) LoadFitted(v reflect.Value, f *Fitting, source io.ReaderAt, size int) error {
	if f == nil {
		return l.Load(v, source, size)
	}
	d := newDecoder(input{source: source, size: size})
	defer d.release()
	d.loader = l
	// New fields take memory that no byte of the encoding accounts for. There is still no more
	// than one element for each byte.
	d.memory = math.MaxUint64
	return d.decode(f.plan, v)
}

// Assign gives an addressable value the contents of another of its type, as Load would.
func (l *Loader) Assign(v, contents reflect.Value) error {
	p, err := planOf(v.Type())
	if err != nil {
		return err
	}
	e := newEncoder()
	defer e.release()
	if err := e.encode(p, addressable(contents), nil); err != nil {
		return err
	}
	encoding, err := e.out.join(nil)
	if err != nil {
		return err
	}
	return l.Load(v, bytes.NewReader(encoding.Bytes), len(encoding.Bytes))
}

// Clone returns an addressable copy of all that travels of a value, which shares no memory with it.
func Clone(v reflect.Value) (reflect.Value, error) {
	copied := reflect.New(v.Type()).Elem()
	return copied, new(Loader).Assign(copied, v)
}

// share is Loader.share for a reference, with the contents that decodeApart gives.
func (d *decoder) share(p *plan, v reflect.Value, anew, reuse func(reflect.Value) error) (reflect.Value, error) {
	decoded, err := d.decodeApart(p, v, anew, reuse)
	d.loader.shared = append(d.loader.shared, &decodedShare{p, v, decoded})
	return decoded, err
}

// decodeApart decodes what a reference is to lead to, and leaves it as it is. anew fills one that is
// nil. If the type has changed, the fields that were not saved must be kept, so reuse fills a copy.
func (d *decoder) decodeApart(p *plan, v reflect.Value, anew, reuse func(reflect.Value) error) (reflect.Value, error) {
	if p.elem.fitted {
		if copied, err := Clone(v); err == nil { // one that is cyclic has no copy
			outer, inner := d.loader, new(Loader)
			d.loader = inner
			err = reuse(copied)
			d.loader = outer
			return copied, cmp.Or(err, inner.Finish())
		}
	}
	decoded := reflect.New(p.typ).Elem()
	return decoded, anew(decoded)
}

// skip passes over a value of any type.
func (d *decoder) skip() error {
	for values := 1; values > 0; values-- {
		rest := d.in.peek(1)
		if len(rest) == 0 {
			return errShort
		}
		var elements, length int
		var err error
		switch code := rest[0]; {
		case isArray(code):
			elements, err = d.count(d.r.DecodeArrayLen)
		case isMap(code):
			elements, err = d.count(d.r.DecodeMapLen)
			elements *= 2
		case msgpcode.IsString(code), msgpcode.IsBin(code):
			length, err = d.r.DecodeBytesLen()
		case msgpcode.IsExt(code):
			_, length, err = d.r.DecodeExtHeader()
		default:
			err = d.r.Skip()
		}
		if err == nil {
			_, err = d.in.skip(length)
		}
		values += elements
		if err != nil || values-1 > d.in.left() {
			return errShort
		}
	}
	return nil
}

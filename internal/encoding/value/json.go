package value

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/railyard-mpi/railyard/internal/encoding/cause"
	"github.com/railyard-mpi/railyard/internal/encoding/jsontext"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// WriteJSON turns what Store gave into JSON, for a reader that does not have the type. It streams,
// and takes a few MiB of memory whatever the value's size. Without a shape, which may be nil,
// memory that holds structs or arrays can only be given in base64.
func WriteJSON(w io.Writer, encoded io.Reader, shape *layout.Shape) error {
	in := bufio.NewReaderSize(encoded, 1<<20)
	t := &translator{in: in, r: msgpack.NewDecoder(in), out: bufio.NewWriterSize(w, 64<<10)}
	err := t.value(shape, 0)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errShort
	} else if err != nil {
		return err
	}
	if _, err := in.ReadByte(); err == nil {
		return errors.New("the data go on after the value")
	}
	t.put("\n")
	return t.out.Flush()
}

// A translator reads one encoded value and writes it as JSON. Its methods take the value's shape,
// or nil if that is not known.
type translator struct {
	in  *bufio.Reader
	r   *msgpack.Decoder // reads from in, and no further than it must
	out *bufio.Writer
	// failed is the first error in writing.
	failed error
	inKey  bool
	// dynamic has the shapes of dynamicTypes, as far as they have been needed.
	dynamic map[byte]*layout.Shape
}

func (t *translator) put(text string) {
	_, t.failed = t.out.WriteString(text) // a Writer keeps its first error
}

// inner returns the shape of the elements of a shape.
func inner(s *layout.Shape) *layout.Shape {
	if s == nil {
		return nil
	}
	return s.Elem
}

func (t *translator) value(s *layout.Shape, depth int) error {
	if depth > 2*MaxDepth { // a mark is a level here
		return errDepth
	}
	if t.failed != nil {
		return t.failed
	}
	for i := 0; s != nil && s.Kind == reflect.Pointer && i < layout.MaxShapeDepth; i++ {
		s = s.Elem
	}
	code, err := t.r.PeekCode()
	if err != nil {
		return err
	}
	if code == msgpcode.FixedArrayLow|2 {
		if done, err := t.marked(s, depth); done {
			return err
		}
	}
	switch {
	case isArray(code):
		return t.array(s, depth)
	case isMap(code):
		return t.object(s, depth)
	case msgpcode.IsString(code):
		n, err := t.r.DecodeBytesLen()
		if err != nil {
			return err
		}
		return jsontext.CopyString(t.out, t.in, n)
	case msgpcode.IsBin(code) || msgpcode.IsExt(code):
		return t.run(s, 1)
	}
	scalar, err := t.r.DecodeInterface()
	if err != nil {
		return err
	}
	switch scalar := scalar.(type) {
	case nil:
		t.put("null")
	case float32:
		t.put(jsontext.Float(float64(scalar), 32))
	case float64:
		t.put(jsontext.Float(scalar, 64))
	default:
		t.put(fmt.Sprint(scalar))
	}
	return nil
}

// marked translates an array of two that begins with a mark, and reports whether it is one.
func (t *translator) marked(s *layout.Shape, depth int) (bool, error) {
	ahead, _ := t.in.Peek(len(mark{})) // what is too short is no mark
	for _, ext := range []byte{extDynamicType, extPointer, extPieces} {
		payload, ok := marked(ahead, ext)
		if !ok {
			continue
		}
		_, _ = t.in.Discard(len(mark{})) // it has them
		switch ext {
		case extDynamicType:
			return true, t.value(t.dynamicShape(payload), depth+1)
		case extPointer:
			return true, t.value(s, depth+1)
		}
		pieces, err := t.r.DecodeArrayLen()
		if err != nil {
			return true, err
		}
		return true, t.run(s, pieces)
	}
	return false, nil
}

func (t *translator) dynamicShape(code byte) *layout.Shape {
	if t.dynamic == nil {
		t.dynamic = make(map[byte]*layout.Shape)
	}
	if t.dynamic[code] == nil && int(code) < len(dynamicTypes) {
		spelling, _ := Spell(dynamicTypes[code]) // each of those travels
		t.dynamic[code], _ = layout.ParseShape(spelling)
	}
	return t.dynamic[code]
}

func (t *translator) array(s *layout.Shape, depth int) error {
	n, err := t.r.DecodeArrayLen()
	t.put("[")
	for i := 0; i < n && err == nil; i++ {
		t.separate(i)
		err = t.value(inner(s), depth+1)
	}
	t.put("]")
	return err
}

func (t *translator) separate(i int) {
	if i > 0 {
		t.put(",")
	}
}

// object translates a struct or a map.
func (t *translator) object(s *layout.Shape, depth int) error {
	n, err := t.r.DecodeMapLen()
	t.put("{")
	for i := 0; i < n && err == nil; i++ {
		t.separate(i)
		var key, elem *layout.Shape
		switch {
		case s == nil:
		case s.Kind == reflect.Map:
			key, elem = s.Key, s.Elem
		case len(s.Members) == n: // a struct's fields are saved in their order
			elem = s.Members[i].Shape
		}
		err = t.key(key, depth+1)
		if err == nil {
			t.put(":")
			err = t.value(elem, depth+1)
		}
	}
	t.put("}")
	return err
}

// maxKey is the most bytes of JSON for a map's key that is no string.
const maxKey = 1 << 20

// key writes a map's key. One that is not a string to JSON becomes the string of its JSON.
func (t *translator) key(s *layout.Shape, depth int) error {
	if code, err := t.r.PeekCode(); err != nil || msgpcode.IsString(code) {
		return t.value(s, depth)
	}
	if t.inKey {
		return errors.New("a map's key holds a map whose keys are not strings, which JSON has no room for")
	}
	var text boundedBuffer
	within := *t
	within.out, within.inKey = bufio.NewWriterSize(&text, 64), true
	if err := cmp.Or(within.value(s, depth), within.out.Flush()); err != nil {
		return err
	}
	t.dynamic = within.dynamic
	if bytes.HasPrefix(text, []byte(`"`)) {
		t.put(string(text))
	} else {
		t.put(jsontext.Quote(string(text)))
	}
	return nil
}

type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > maxKey {
		return 0, fmt.Errorf("a map's key takes more than %d bytes as JSON", maxKey)
	}
	*b = append(*b, p...)
	return len(p), nil
}

// A pieceReader reads the memory of a run, through all its pieces.
type pieceReader struct {
	t      *translator
	form   form
	left   int // of this piece
	pieces int // after this one
}

// next reads the header of a piece.
func (p *pieceReader) next() (err error) {
	p.pieces--
	code, err := p.t.r.PeekCode()
	if err != nil {
		return err
	}
	if msgpcode.IsBin(code) {
		p.form = bytesForm
		p.left, err = p.t.r.DecodeBytesLen()
		return err
	}
	p.form = form{}
	p.form.ext, p.left, err = p.t.r.DecodeExtHeader()
	for i := 0; i < tagSize(p.form.ext) && err == nil; i++ {
		var b byte
		b, err = p.t.in.ReadByte()
		p.form.tag |= uint32(b) << (8 * i)
		p.left--
	}
	if err == nil && p.left < 0 {
		return errShort
	}
	return err
}

func (p *pieceReader) more() bool { return p.left > 0 || p.pieces > 0 }

func (p *pieceReader) Read(to []byte) (int, error) {
	for p.left == 0 {
		if p.pieces <= 0 {
			return 0, io.EOF
		}
		if err := p.next(); errors.Is(err, io.EOF) {
			return 0, errShort
		} else if err != nil {
			return 0, err
		}
	}
	n, err := p.t.in.Read(to[:min(len(to), p.left)])
	p.left -= n
	if errors.Is(err, io.EOF) {
		err = errShort
	}
	return n, err
}

// run translates a bin or an extension, which is in so many pieces.
func (t *translator) run(s *layout.Shape, pieces int) error {
	p := &pieceReader{t: t, pieces: pieces}
	if err := p.next(); err != nil {
		return err
	}
	elem, alone := inner(s), s != nil && s.Plain
	if alone {
		elem = s
	}
	switch p.form.ext {
	case bytesForm.ext:
		return t.base64(p)
	case extMethod:
		return t.marshaled(s, p)
	case extNumbers:
		elem, alone = numbersShape(p.form), false
		if elem == nil {
			return errors.New("a slice has numbers of an unknown kind")
		}
	case extMemory:
		if elem == nil || !elem.Plain || elem.Size == 0 || elem.Signature() != p.form.tag {
			t.put(`{"memory":`)
			defer t.put("}")
			return t.base64(p)
		}
	default:
		return fmt.Errorf("the msgpack extension %d is unknown", p.form.ext)
	}
	if alone {
		if p.left != elem.Size {
			return fmt.Errorf("%d bytes do not fit %.100s", p.left, elem.Text)
		}
		return jsontext.CopyMemory(t.out, p, elem)
	}
	t.put("[")
	for i := 0; p.more() && t.failed == nil; i++ {
		t.separate(i)
		if err := jsontext.CopyMemory(t.out, p, elem); err != nil {
			return err
		}
	}
	t.put("]")
	return t.failed
}

// numbersShape returns the shape of an element of a run of numbers, or nil.
func numbersShape(f form) *layout.Shape {
	name := map[byte]string{classSigned: "int", classUnsigned: "uint", classFloat: "float"}[f.class()] + strconv.Itoa(8*f.width())
	if f == numbersForm(classBool, 1) {
		name = "bool"
	}
	s, _ := layout.ParseShape(name)
	return s
}

func (t *translator) base64(from io.Reader) error {
	t.put(`"`)
	encoder := base64.NewEncoder(base64.StdEncoding, t.out)
	_, err := io.CopyBuffer(encoder, struct{ io.Reader }{from}, make([]byte, 1<<10))
	err = cmp.Or(err, encoder.Close())
	t.put(`"`)
	return err
}

// marshaled translates what a type's own method gave. Only times and errors can be read.
func (t *translator) marshaled(s *layout.Shape, p *pieceReader) error {
	var from io.Reader = p
	if s != nil && (s.Name == "Time" || s.Name == "error") && p.left <= maxKey {
		data, err := io.ReadAll(io.LimitReader(p, maxKey))
		if err != nil {
			return err
		}
		var at time.Time
		switch {
		case s.Name == "error" && len(data) == 0:
			t.put("null")
			return nil
		case s.Name == "error":
			t.put(jsontext.Quote(cause.Packed(data).Unpack().Error()))
			return nil
		case at.UnmarshalBinary(data) == nil:
			t.put(jsontext.Quote(at.Format(time.RFC3339Nano)))
			return nil
		}
		from = bytes.NewReader(data)
	}
	t.put(`{"marshaled":`)
	defer t.put("}")
	return t.base64(from)
}

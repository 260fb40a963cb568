package value

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A run is values without pointers that travel as their memory: the elements of a slice, or
// one struct, array or complex number. This file writes and reads them.
//
// Bytes are msgpack's bin, other numbers and booleans are extNumbers, and the rest are
// extMemory. A run that is too long for msgpack goes in pieces, each of which is a run.
type run struct {
	form
	size  int
	spans []span // where the memory of each piece is in the input
}

// maxPiece is the most memory that an extension can hold, after the tag of its form.
const maxPiece = min(math.MaxUint32-4, math.MaxInt)

// A form says what a run's elements are.
type form struct {
	ext int8
	// tag is a layout signature, or the class of a number and above that its width in bytes.
	tag uint32
}

// bytesForm is that of msgpack's bin, which is no extension.
var bytesForm = form{ext: -1}

// The classes of numbers.
const (
	classBool     = 'b'
	classSigned   = 'i'
	classUnsigned = 'u'
	classFloat    = 'f'
)

func numbersForm(class byte, width uintptr) form {
	return form{extNumbers, uint32(class) | uint32(width)<<8}
}

func (f form) class() byte { return byte(f.tag) }
func (f form) width() int  { return int(f.tag >> 8) }

// tagSize returns the bytes that the tag takes in a run's extension, or 0 for any other.
func tagSize(ext int8) int {
	switch ext {
	case extMemory:
		return 4
	case extNumbers:
		return 2
	}
	return 0
}

// formOf returns the form of a run of a type without pointers.
func formOf(t reflect.Type, signature uint32) form {
	switch kind := t.Kind(); {
	case kind == reflect.Uint8:
		return bytesForm
	case kind == reflect.Bool:
		return numbersForm(classBool, 1)
	case kind <= reflect.Int64:
		return numbersForm(classSigned, t.Size())
	case kind <= reflect.Uintptr:
		return numbersForm(classUnsigned, t.Size())
	case kind <= reflect.Float64:
		return numbersForm(classFloat, t.Size())
	}
	return form{extMemory, signature}
}

// run writes the memory of a slice.
func (e *encoder) run(elem *plan, memory []byte) error {
	if len(memory) <= e.maxPiece {
		return e.piece(elem, memory)
	}
	size := int(elem.typ.Size())
	each := max(e.maxPiece/size, 1) * size
	if err := e.mark(extPieces, 0); err != nil {
		return err
	}
	err := e.w.EncodeArrayLen((len(memory)-1)/each + 1)
	for ; err == nil && len(memory) > 0; memory = memory[min(each, len(memory)):] {
		err = e.piece(elem, memory[:min(each, len(memory))])
	}
	return err
}

func (e *encoder) piece(elem *plan, memory []byte) error {
	tag := binary.LittleEndian.AppendUint32(e.scratch[:0], elem.form.tag)[:tagSize(elem.form.ext)]
	n := len(tag) + len(memory)
	err := checkLength(n)
	switch {
	case err != nil:
	case elem.form == bytesForm:
		err = e.w.EncodeBytesLen(n)
	default:
		if err = e.w.EncodeExtHeader(elem.form.ext, n); err == nil {
			_, err = e.out.Write(tag)
		}
	}
	if err != nil {
		return err
	}
	return e.out.lend(memory, elem.padding)
}

// runAhead reports whether a value that starts with code is a run, if it is right.
func (d *decoder) runAhead(code byte) bool {
	if msgpcode.IsBin(code) || msgpcode.IsExt(code) {
		return true
	}
	_, divided := marked(d.in.peek(len(mark{})), extPieces)
	return divided
}

// maxExtHeader is the length of the longest header of an extension.
const maxExtHeader = 6

// numbersAhead reports whether data starts with an undivided run of numbers.
func numbersAhead(data []byte) bool {
	if len(data) == 0 || !msgpcode.IsExt(data[0]) {
		return false
	}
	at := 1
	if !msgpcode.IsFixedExt(data[0]) {
		at += 1 << (data[0] - msgpcode.Ext8)
	}
	return at < len(data) && data[at] == extNumbers
}

// run passes over a run that is meant for a value of type t. It is valid until the next.
func (d *decoder) run(t reflect.Type) (r run, err error) {
	pieces := 1
	if _, divided := d.takeMark(extPieces); divided {
		if pieces, err = d.count(d.r.DecodeArrayLen); err != nil {
			return r, err
		}
	}
	if pieces == 0 || pieces > maxPieces {
		return r, fmt.Errorf("a %v is in %d pieces, and may be in from 1 to %d", t, pieces, maxPieces)
	}
	d.spans = d.spans[:0]
	for i := range pieces {
		f, s, err := d.piece(t)
		if err != nil {
			return r, err
		}
		if i > 0 && f != r.form {
			return r, errors.New("the pieces of a slice have different types")
		}
		d.spans = append(d.spans, s)
		r = run{f, r.size + s.size, d.spans}
	}
	return r, nil
}

// maxPieces is enough for 2^47 bytes, since a piece has more than half of maxPiece.
const maxPieces = 1 << 16

func (d *decoder) piece(t reflect.Type) (f form, s span, err error) {
	var n int
	switch rest := d.in.peek(1); {
	case len(rest) == 0:
		return f, s, errShort
	case msgpcode.IsBin(rest[0]):
		f = bytesForm
		n, err = d.r.DecodeBytesLen()
	case msgpcode.IsExt(rest[0]):
		f.ext, n, err = d.r.DecodeExtHeader()
		if err == nil && (tagSize(f.ext) == 0 || n < tagSize(f.ext)) {
			return f, s, fmt.Errorf("msgpack extension %d does not fit %v", f.ext, t)
		}
	default:
		return f, s, mismatch(rest[0], t)
	}
	if err != nil {
		return f, s, errShort
	}
	tag, err := d.in.take(tagSize(f.ext))
	if err != nil {
		return f, s, err
	}
	for i, b := range tag {
		f.tag |= uint32(b) << (8 * i)
	}
	s, err = d.in.skip(n - len(tag))
	return f, s, err
}

// read fills p with a run's memory from an offset on.
func (r run) read(in *input, p []byte, offset int) error {
	rest := p
	for _, s := range r.spans {
		skipped := min(offset, s.size)
		n := min(s.size-skipped, len(rest))
		if err := in.readAt(rest[:n], s.offset+skipped); err != nil {
			return err
		}
		offset -= skipped
		rest = rest[n:]
	}
	r.mend(p)
	return nil
}

// mend makes true of each boolean that is neither false nor true.
func (r run) mend(memory []byte) {
	if r.form != numbersForm(classBool, 1) {
		return
	}
	const word, upperBits = 8, 0xfefefefefefefefe
	for len(memory) >= word && binary.LittleEndian.Uint64(memory)&upperBits == 0 {
		memory = memory[word:]
	}
	for i, b := range memory {
		memory[i] = min(b, 1)
	}
}

// misfit returns the error for a run that a value of type t has no place for.
func (r run) misfit(elem *plan, t reflect.Type) error {
	switch {
	case r.form == elem.form:
		return fmt.Errorf("%d bytes do not fit %v", r.size, t)
	case r.form == bytesForm:
		return mismatch(msgpcode.Bin8, t)
	case r.ext == extNumbers:
		return fmt.Errorf("a slice of numbers or booleans does not fit %v", t)
	}
	return fmt.Errorf("the sender's type differs in layout from %v", elem.typ)
}

// raw fills a struct, an array or a complex number without pointers.
func (d *decoder) raw(p *plan, v reflect.Value) error {
	r, err := d.run(p.typ)
	if err != nil {
		return err
	}
	if r.form != p.form || r.size != p.savedSize() {
		return r.misfit(p, p.typ)
	}
	return d.readRun(p, layout.Memory(v), r)
}

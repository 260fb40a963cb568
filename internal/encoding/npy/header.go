package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Magic is how every file begins.
const Magic = "\x93NUMPY"

// Limits on a header.
const (
	MaxHeader     = 1 << 20 // bytes
	MaxDimensions = 64      // as in NumPy
	maxNesting    = 32      // of structures
	maxElement    = math.MaxInt32
	maxArray      = 1 << 60 // bytes
)

// alignment is what a header is padded to a multiple of.
const alignment = 64

// A Header describes the array that follows it.
type Header struct {
	Type    *Type
	Shape   []int
	Fortran bool // the first dimension varies fastest
}

// Encode returns the start of a file with a row-major array, in the oldest version that has room.
func Encode(t *Type, shape []int) ([]byte, error) {
	if err := t.Check(); err != nil {
		return nil, err
	}
	t, dims := t.Peel()
	shape = slices.Concat(shape, dims)
	if err := checkSize(t, shape); err != nil {
		return nil, err
	}
	text := fmt.Sprintf("{'descr': %v, 'fortran_order': False, 'shape': %s, }", t, spellTuple(shape))
	version, lengthSize := byte(1), 2
	if len(text)+alignment > math.MaxUint16 {
		version, lengthSize = 2, 4
	}
	prefix := len(Magic) + 2 + lengthSize
	text += strings.Repeat(" ", alignment-1-(prefix+len(text))%alignment) + "\n"
	if len(text) > MaxHeader {
		return nil, fmt.Errorf("the header would have %d bytes, and the limit is %d", len(text), MaxHeader)
	}
	start := binary.LittleEndian.AppendUint32(append([]byte(Magic), version, 0), uint32(len(text)))
	return append(start[:prefix], text...), nil
}

func checkSize(t *Type, shape []int) error {
	if len(shape) > MaxDimensions {
		return fmt.Errorf("the array has %d dimensions, and the limit is %d", len(shape), MaxDimensions)
	}
	if t.Size > maxElement {
		return fmt.Errorf("an element has %d bytes, and the limit is %d", t.Size, maxElement)
	}
	if !fits(t.Size, shape, maxArray) {
		return fmt.Errorf("an array of the shape %v is larger than %d bytes", shape, maxArray)
	}
	return nil
}

// fits reports whether an array would be within a limit, even if it had no dimension of 0.
func fits(size int, shape []int, limit int) bool {
	room := limit / max(size, 1)
	for _, length := range shape {
		room /= max(length, 1)
	}
	return room > 0
}

// ReadStart returns the bytes of a file that come before its array.
func ReadStart(file io.ReaderAt) ([]byte, error) {
	read := func(n int) ([]byte, error) {
		start := make([]byte, n)
		got, err := file.ReadAt(start, 0)
		if got == n {
			return start, nil
		}
		if errors.Is(err, io.EOF) {
			err = malformedf("it ends within its header, after %d bytes", got)
		}
		return nil, err
	}
	start, err := read(longestPrefix)
	if err != nil {
		return nil, err
	}
	prefix, length, err := parsePrefix(start)
	if err != nil {
		return nil, err
	}
	return read(max(prefix+length, longestPrefix))
}

// ErrMalformed is in the errors of a file that NumPy would not read, or that is beyond a limit.
var ErrMalformed = errors.New("not a readable .npy file")

func malformedf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrMalformed, fmt.Errorf(format, args...))
}

const longestPrefix = len(Magic) + 2 + 4

// parsePrefix returns where a header's text starts, and its length.
func parsePrefix(start []byte) (prefix, length int, _ error) {
	switch text := string(start[:min(len(start), longestPrefix)]); {
	case strings.HasPrefix(text, "PK"):
		return 0, 0, malformedf("it is a zip archive, such as numpy.savez writes: unzip it, or write it with numpy.save")
	case !strings.HasPrefix(text, Magic) || len(text) < longestPrefix:
		return 0, 0, malformedf("it does not begin with %+q", Magic)
	}
	switch major, minor := start[6], start[7]; {
	case major < 1 || major > 3 || minor != 0:
		return 0, 0, malformedf("it has version %d.%d, and only 1.0, 2.0 and 3.0 are known", major, minor)
	case major == 1:
		return longestPrefix - 2, int(binary.LittleEndian.Uint16(start[8:])), nil
	}
	length = int(binary.LittleEndian.Uint32(start[8:]))
	if length > MaxHeader {
		return 0, 0, malformedf("its header has %d bytes, and the limit is %d", length, MaxHeader)
	}
	return longestPrefix, length, nil
}

// Decode parses what ReadStart returned.
func Decode(start []byte) (Header, error) {
	prefix, _, err := parsePrefix(start)
	if err != nil {
		return Header{}, err
	}
	text := start[prefix:]
	if start[6] < 3 { // those are in Latin-1
		text = nil
		for _, b := range start[prefix:] {
			text = utf8.AppendRune(text, rune(b))
		}
	}
	h, err := parseHeader(string(text))
	if err != nil {
		return Header{}, malformedf("its header: %w", err)
	}
	return h, nil
}

func parseHeader(text string) (h Header, _ error) {
	dict, err := parseLiteral(text)
	if err != nil {
		return h, err
	}
	entries := make(map[string]literal)
	for entry := range slices.Chunk(dict.items, 2) {
		if dict.form == formDict && entry[0].form == formString {
			entries[entry[0].text] = entry[1]
		}
	}
	descr, order, shape := entries["descr"], entries["fortran_order"], entries["shape"]
	if len(dict.items) != 6 || descr.form == 0 || order.form != formWord || order.text != "True" && order.text != "False" || shape.form != formTuple {
		return h, errors.New("it is not a dictionary of just a descr, a fortran_order that is True or False, and a shape that is a tuple")
	}
	h.Fortran = order.text == "True"
	h.Shape, err = parseShape(shape)
	if err != nil {
		return h, err
	}
	h.Type, err = parseType(descr)
	if err != nil {
		return h, err
	}
	if h.Type.kind == kindArray {
		return h, errors.New("its descr has a shape of its own, which NumPy never writes")
	}
	return h, checkSize(h.Type, h.Shape)
}

// parseShape reads a tuple of lengths, or one length.
func parseShape(l literal) (shape []int, _ error) {
	lengths := l.items
	if l.form != formTuple {
		lengths = []literal{l}
	}
	if len(lengths) > MaxDimensions {
		return nil, fmt.Errorf("a shape has %d dimensions, and the limit is %d", len(lengths), MaxDimensions)
	}
	for _, length := range lengths {
		n, err := strconv.Atoi(strings.TrimSuffix(length.text, "L")) // Python 2 put an L after some
		if err != nil || n < 0 || length.form != formWord {
			return nil, fmt.Errorf("a shape has %.30q for a length", length.text)
		}
		shape = append(shape, n)
	}
	return shape, nil
}

func parseType(l literal) (*Type, error) {
	switch {
	case l.form == formString:
		return parseScalar(l.text)
	case l.form == formList:
		return parseStructure(l.items)
	case l.form == formTuple && len(l.items) == 2:
		return parseArray(l.items[0], l.items[1])
	}
	return nil, errors.New("a type is neither a string nor a list of fields")
}

var scalarText = regexp.MustCompile(`^([<>|=]?)([biufcSVUMm])([0-9]{1,10})(\[[0-9A-Za-z]+\])?$`)

func parseScalar(text string) (*Type, error) {
	if strings.HasPrefix(strings.TrimLeft(text, "<>|="), "O") {
		return nil, errors.New("the array holds Python objects, which are stored as a pickle: save it with a type of numbers")
	}
	parts := scalarText.FindStringSubmatch(text)
	if parts == nil {
		return nil, fmt.Errorf("%.30q is no type that NumPy writes", text)
	}
	t := &Type{kind: kind(parts[2][0]), bigEndian: parts[1] == ">", text: text}
	t.Size, _ = strconv.Atoi(parts[3]) // it has few enough digits
	if t.kind == 'U' {
		t.Size *= 4 // its number counts characters
	}
	return t, nil
}

func parseArray(elem, shape literal) (*Type, error) {
	t, err := parseType(elem)
	if err != nil {
		return nil, err
	}
	dims, err := parseShape(shape)
	if err != nil {
		return nil, err
	}
	if len(dims)+len(t.dims) > MaxDimensions || !fits(t.Size, dims, maxElement) {
		return nil, fmt.Errorf("a field of the shape %v has more than %d dimensions or %d bytes", dims, MaxDimensions, maxElement)
	}
	for _, length := range slices.Backward(dims) {
		t = arrayOf(length, t)
	}
	return t, nil
}

func parseStructure(fields []literal) (*Type, error) {
	s := &Type{kind: kindStructure}
	for _, f := range fields {
		if f.form != formTuple || len(f.items) < 2 || len(f.items) > 3 {
			return nil, errors.New("a field is not a tuple of a name, a type and perhaps a shape")
		}
		name := f.items[0]
		if name.form == formTuple && len(name.items) == 2 { // the first is a title
			name = name.items[1]
		}
		if name.form != formString {
			return nil, errors.New("the name of a field is not a string")
		}
		descr := f.items[1]
		if len(f.items) == 3 {
			descr = literal{form: formTuple, items: f.items[1:]}
		}
		t, err := parseType(descr)
		if err != nil {
			return nil, err
		}
		if name.text != "" { // padding has no name
			s.fields = append(s.fields, field{name.text, s.Size, t})
		}
		s.Size += t.Size
	}
	return s, nil
}

// Package cause carries an error to another rank, where errors.Is finds in it what it
// would have found at home.
//
// There is no list of causes. An error travels with a mark for each error in its tree,
// made of that one's type and text, and the marks stand in for their identities. So the
// sentinels of the standard library and of the program arrive as Railyard's own do.
package cause

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"syscall"
)

// What goes beyond these limits is left behind.
const (
	maxText  = 4096
	maxMarks = 128
)

// New is errors.New for a sentinel whose text another package uses too, and which
// would otherwise be taken for that one on other ranks.
func New(text string) error { return &sentinel{text} }

type sentinel struct{ text string }

func (s *sentinel) Error() string { return s.text }

// Packed is an error on its way. Nil stands for no error.
//
// It holds an errno in 4 bytes, the number of marks in 1, the marks in 8 each, and the text.
type Packed []byte

const headerSize = 5

// Pack returns err in the form in which it travels.
func Pack(err error) Packed {
	if err == nil {
		return nil
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	marks := marksOf(err)
	p := append(binary.LittleEndian.AppendUint32(nil, uint32(errno)), byte(len(marks)))
	for _, m := range marks {
		p = binary.LittleEndian.AppendUint64(p, uint64(m))
	}
	text := err.Error()
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText-3], "") + "..."
	}
	return append(p, text...)
}

var errGarbled = errors.New("another rank has sent an error that makes no sense")

// Unpack returns the error that was packed.
func (p Packed) Unpack() error {
	if len(p) == 0 {
		return nil
	}
	if len(p) < headerSize {
		return errGarbled
	}
	e := &remote{errno: syscall.Errno(binary.LittleEndian.Uint32(p))}
	rest := p[headerSize:]
	for range p[headerSize-1] {
		if len(rest) < 8 {
			return errGarbled
		}
		e.marks, rest = append(e.marks, mark(binary.LittleEndian.Uint64(rest))), rest[8:]
	}
	e.text = string(rest[:min(len(rest), maxText)])
	return e
}

// A remote is another rank's error.
type remote struct {
	text  string
	errno syscall.Errno // or 0
	marks []mark
}

func (e *remote) Error() string { return e.text }

func (e *remote) Is(target error) bool { return slices.Contains(e.marks, markOf(target)) }

func (e *remote) Unwrap() error {
	if e.errno == 0 {
		return nil
	}
	return e.errno
}

// A mark is what an error is known by in another process.
type mark uint64

func markOf(err error) mark {
	h := fnv.New64a()
	fmt.Fprintf(h, "%T %v", err, err)
	return mark(h.Sum64())
}

// marksOf returns the marks of the errors in err's tree. The leaves come first, since they
// are what callers ask for, and a wide tree may have more marks than fit.
func marksOf(err error) []mark {
	var leaves, wrappers []mark
	add := func(to *[]mark, m mark) {
		if len(*to) < maxMarks && !slices.Contains(*to, m) {
			*to = append(*to, m)
		}
	}
	for pending := []error{err}; len(pending) > 0; pending = pending[1:] {
		switch e := pending[0].(type) { //nolint:errorlint // this is the walk that errors.Is does
		case nil:
		case *remote:
			for _, m := range e.marks {
				add(&leaves, m)
			}
		case interface{ Unwrap() error }:
			add(&wrappers, markOf(pending[0]))
			pending = append(pending, e.Unwrap())
		case interface{ Unwrap() []error }:
			add(&wrappers, markOf(pending[0]))
			pending = append(pending, e.Unwrap()...)
		default:
			add(&leaves, markOf(e))
		}
	}
	for _, m := range wrappers {
		add(&leaves, m)
	}
	return leaves
}

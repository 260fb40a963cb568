// Package errcode has the error codes that calls return, with their classes and texts.
//
// A code is of one of three kinds. Each predefined class is a code. The error of a call has its class
// in its low bits, and the bits above name one of the latest errors, so that its text can be found.
// What the program adds lies above MPI_ERR_LASTCODE.
package errcode

import (
	"math"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// The code of a call's error is below the standard ABI's MPI_ERR_LASTCODE, and above the classes of
// the tool interface.
const (
	classBits  = 7
	firstPlace = 16
	places     = 128 - firstPlace
)

// A Table is the codes of one process. The zero Table has the predefined ones, and it is safe for
// use by many goroutines.
type Table struct {
	mu     sync.Mutex
	next   int // the place of the next error
	latest [places]recorded

	added   map[int]*addition
	issued  int   // the codes that have ever been added
	classes []int // those of them that are classes now, in ascending order
}

type recorded struct {
	code int
	text string
}

// An addition is a class or a code of the program's.
type addition struct {
	class   int
	text    string
	hasText bool
	codes   int // how many a class has, besides itself
}

// Record returns a code for the error of a call.
func (t *Table) Record(call string, err error) int {
	class, text := fault.Class(err), call+": "+err.Error()
	if class == abi.ERR_IN_STATUS || class == abi.ERR_PENDING {
		return class // MPI lets programs compare codes with these two
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	code := (firstPlace+t.next)<<classBits | class
	t.latest[t.next] = recorded{code, text}
	t.next = (t.next + 1) % places
	return code
}

// Describe returns the class and the text of a code. An error that is no longer among the latest has
// the text of its class, or of a later error of that class.
func (t *Table) Describe(code int) (class int, text string, err error) {
	if text, found := predefined[code]; found {
		return code, text, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if a := t.added[code]; a != nil {
		return a.class, a.text, nil
	}
	class, place := code%(1<<classBits), code>>classBits-firstPlace
	switch {
	case place < 0 || place >= places || class == abi.SUCCESS || predefined[class] == "":
		return 0, "", fault.New(abi.ERR_ARG, "%d is no error code", code)
	case t.latest[place].code == code:
		return class, t.latest[place].text, nil
	}
	return class, predefined[class], nil
}

// LastClass returns the greatest class that there is.
func (t *Table) LastClass() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.classes) == 0 {
		return abi.ERR_LASTCODE
	}
	return t.classes[len(t.classes)-1]
}

// AddClass returns a new class.
func (t *Table) AddClass() (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	class, err := t.add(&addition{})
	if err != nil {
		return 0, err
	}
	t.added[class].class, t.classes = class, append(t.classes, class)
	return class, nil
}

// AddCode returns a new code of a class.
func (t *Table) AddCode(class int) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	parent := t.added[class]
	if predefined[class] == "" && (parent == nil || parent.class != class) {
		return 0, fault.New(abi.ERR_ARG, "%d is no error class", class)
	}
	code, err := t.add(&addition{class: class})
	if err == nil && parent != nil {
		parent.codes++
	}
	return code, err
}

func (t *Table) add(a *addition) (int, error) {
	if abi.ERR_LASTCODE+t.issued == math.MaxInt32 {
		return 0, fault.New(abi.ERR_OTHER, "%d error classes and codes have been added, which is the limit", t.issued)
	}
	if t.added == nil {
		t.added = make(map[int]*addition)
	}
	t.issued++
	t.added[abi.ERR_LASTCODE+t.issued] = a
	return abi.ERR_LASTCODE + t.issued, nil
}

// SetText gives a text to a class or a code of the program's.
func (t *Table) SetText(code int, text string) error {
	return t.change(code, func(a *addition) error {
		a.text, a.hasText = text, true
		return nil
	})
}

// RemoveText undoes SetText.
func (t *Table) RemoveText(code int) error {
	return t.change(code, func(a *addition) error {
		if !a.hasText {
			return fault.New(abi.ERR_ARG, "the error code %d has no string", code)
		}
		a.text, a.hasText = "", false
		return nil
	})
}

// RemoveCode undoes AddCode, once the code has no text.
func (t *Table) RemoveCode(code int) error {
	return t.change(code, func(a *addition) error {
		switch {
		case a.class == code:
			return fault.New(abi.ERR_ARG, "%d is an error class; use MPI_Remove_error_class", code)
		case a.hasText:
			return fault.New(abi.ERR_ARG, "the error code %d still has a string; remove that first", code)
		}
		if parent := t.added[a.class]; parent != nil {
			parent.codes--
		}
		delete(t.added, code)
		return nil
	})
}

// RemoveClass undoes AddClass, once the class has no text and no codes.
func (t *Table) RemoveClass(class int) error {
	return t.change(class, func(a *addition) error {
		at, found := slices.BinarySearch(t.classes, class)
		switch {
		case !found:
			return fault.New(abi.ERR_ARG, "%d is an error code; use MPI_Remove_error_code", class)
		case a.hasText || a.codes > 0:
			return fault.New(abi.ERR_ARG, "the error class %d still has a string or codes; remove those first", class)
		}
		t.classes = slices.Delete(t.classes, at, at+1)
		delete(t.added, class)
		return nil
	})
}

// change calls f, with the table locked, for a class or a code of the program's.
func (t *Table) change(code int, f func(*addition) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.added[code]
	if a == nil {
		return fault.New(abi.ERR_ARG, "%d is no error class or code that the program has added", code)
	}
	return f(a)
}

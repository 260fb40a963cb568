package ckpt

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/mpi"
)

// maxName is the length of the longest name, in bytes.
const maxName = 4000

// A variable is something that the program has protected.
type variable struct {
	name string
	form
	v reflect.Value // what the program's pointer points to
	// spelling, fields and steady are an item's Type, Fields and Steady.
	spelling string
	fields   map[string]string
	steady   map[string]int
	padding  *layout.Padding // of its memory, if that is in one piece

	block   *block.Geometry
	window  inside.WindowVariable[*mpi.Comm]
	write   func(io.Writer) error
	read    func(io.Reader) error
	fileSum runningSum // of the bytes that write last gave, or that read last took
	// owners gives the ranks that some elements of a list belong to. It is nil if the list is dealt evenly.
	owners func(elements reflect.Value, ranks []int)
	// adopt is set for the state of a rank. It is the program's function.
	adopt func(ranks int, saved func(rank int) (reflect.Value, error)) (reflect.Value, error)
}

// variables are in the order in which they were protected.
type variables struct {
	all    []*variable
	byName map[string]*variable
	// blocksFit says that the ranks have compared their blocks since this one's last changed.
	blocksFit bool
	changes   changes
}

// Protect makes what pointer points to part of every checkpoint, under a name
// which is any text of up to 4000 bytes. The pointer is followed afresh each time,
// so the program may assign to the variable. It is not collective, and ranks may
// protect different things, but a communicator or a window is protected by all of
// its ranks or by none. pointer is one of these:
//
//   - A pointer to a slice whose elements hold no pointers. It is written from where
//     it lies. Restore fills it in place if it has the capacity, and otherwise makes
//     a new one, which for memory of mpi.Alloc, a window or a persistent request is an
//     error.
//   - A pointer to any other value that mpi.SendValue could send. Restore writes through the
//     pointers, and into the slices and maps, that it has. Fields that are left out keep
//     their contents.
//   - A pointer to a *mpi.Comm. Its waiting messages are saved, as the world's always are.
//   - A pointer to a *mpi.Window. Its regions and notifications are saved.
//   - A pointer to a *mpi.Persistent. It comes back inactive.
//
// A slice that had one length throughout the run that saved it must have that length at
// Restore, or be empty. One that has grown or shrunk gets the length that was saved.
//
// Restore checks a communicator, window or request that the program has made again,
// and makes one that is nil. To make a request it needs the request's buffer and
// communicator to be protected too, and it cannot make a shared window. One that was nil
// or freed at the save is left alone.
func (m *Manager) Protect(name string, pointer any) error {
	return m.protect("Protect", name, pointer, nil)
}

// ProtectShared is Protect for a slice or a value that is the same on every rank, so
// that it can be restored onto any number of them. Save fails if it is not the same.
func (m *Manager) ProtectShared(name string, pointer any) error {
	return m.protect("ProtectShared", name, pointer, func(v *variable) error {
		v.Shared = true
		if !v.isData() {
			return invalidf("a %s cannot be shared", v.Kind)
		}
		return nil
	})
}

// ProtectBlock is Protect for a slice that holds this rank's block of a global
// array, so that it can be restored onto ranks that divide the array differently.
// Save fails unless the slice has the length that the block gives, and the ranks'
// blocks make up the array.
func (m *Manager) ProtectBlock(name string, pointer any, b Block) error {
	return m.protect("ProtectBlock", name, pointer, func(v *variable) error {
		if v.Kind != kindSlice {
			return invalidf("a block must be a slice of elements that hold no pointers, and not %v", v.v.Type())
		}
		v.Kind = kindBlock
		v.block = block.GeometryOf(b)
		if err := v.block.Check(v.Size); err != nil {
			return invalidf("%w", err)
		}
		return nil
	})
}

// ProtectFile gives every checkpoint a file of the program's own. Save calls write
// to fill it, while the rank's communication stands still, and Restore calls read.
// Neither may communicate or call the manager. An error fails the call on every rank.
// write must change nothing: it may be called twice in a save, and under replay by Due.
func (m *Manager) ProtectFile(name string, write func(io.Writer) error, read func(io.Reader) error) error {
	return m.call("ProtectFile", func() error {
		if write == nil || read == nil {
			return invalidf("%.100q needs a function to write it and one to read it", name)
		}
		return m.variables.add(&variable{name: name, form: form{Kind: kindFile}, write: write, read: read})
	})
}

// Unprotect leaves a name out of later checkpoints, and frees it for another use.
func (m *Manager) Unprotect(name string) error {
	return m.call("Unprotect", func() error {
		vs := &m.variables
		gone := vs.byName[name]
		if gone == nil {
			return invalidf("%.100q is not protected", name)
		}
		delete(vs.byName, name)
		vs.blocksFit = vs.blocksFit && gone.Kind != kindBlock
		vs.all = slices.DeleteFunc(vs.all, func(v *variable) bool { return v == gone })
		return nil
	})
}

func (m *Manager) protect(op, name string, pointer any, refine func(*variable) error) error {
	return m.call(op, func() error {
		v := &variable{name: name}
		err := v.bind(m.rt, reflect.ValueOf(pointer))
		if err == nil {
			err = v.noteFields()
		}
		if err == nil && refine != nil {
			err = refine(v)
		}
		if err != nil {
			return fmt.Errorf("%.100q: %w", name, err)
		}
		return m.variables.add(v)
	})
}

func (vs *variables) add(v *variable) error {
	if err := vs.changes.checkFree(v.name); err != nil {
		return err
	}
	switch {
	case len(v.name) > maxName:
		return invalidf("the name %.100q... has %d bytes, and the limit is %d", v.name, len(v.name), maxName)
	case vs.byName[v.name] != nil:
		return invalidf("%.100q is protected already", v.name)
	case vs.byName == nil:
		vs.byName = make(map[string]*variable)
	}
	vs.all = append(vs.all, v)
	vs.byName[v.name] = v
	vs.blocksFit = vs.blocksFit && v.Kind != kindBlock
	v.steady = v.lengths()
	return nil
}

// bind sets the variable's value and form from the pointer that the program gave.
func (v *variable) bind(rt insideRuntime, pointer reflect.Value) (err error) {
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return invalidf("what is protected is given by a pointer that is not nil, as in &grid")
	}
	// The program may give an object such as a *mpi.Comm itself, and not a pointer to it.
	// Restore can then check the object, but cannot make it.
	v.v = reflect.New(pointer.Type()).Elem()
	if v.bindObject(rt) {
		v.v.Set(pointer)
		return nil
	}
	v.v = pointer.Elem()
	if v.bindObject(rt) {
		return nil
	}
	v.form, v.padding, err = formOf(v.v.Type())
	return err
}

// formOf returns the form of a variable that holds data, and the padding of its memory.
func formOf(t reflect.Type) (form, *layout.Padding, error) {
	element, kind := t, kindPlain
	if t.Kind() == reflect.Slice {
		element = t.Elem()
		kind = kindSlice
	}
	if l := layout.Describe(element); l.Err == nil {
		return form{Kind: kind, Type: uint64(l.Signature), Size: l.Size}, l.Padding, nil
	}
	fingerprint, err := value.Fingerprint(t)
	if err != nil {
		return form{}, nil, invalidf("%w", err)
	}
	return form{Kind: kindEncoded, Type: fingerprint}, nil, nil
}

// storedType returns the type as which a variable is written. A slice without pointers is its
// memory, even if its type has methods to marshal it.
func storedType(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Slice && layout.Describe(t.Elem()).Err == nil {
		return reflect.SliceOf(t.Elem())
	}
	return t
}

// noteFields notes the fields of the variable's types.
func (v *variable) noteFields() error {
	var unspelt, err error
	switch {
	case v.isData():
		v.spelling, unspelt = value.Spell(storedType(v.v.Type()))
		v.fields, err = value.Spellings(v.v.Type())
	case v.Kind == kindWindow && v.Size > 0:
		v.spelling, unspelt = value.Spell(reflect.SliceOf(v.window.Element()))
		v.fields, err = value.Spellings(v.window.Element())
	}
	return cmp.Or(unspelt, err)
}

// bindObject reports whether the variable holds one of mpi's objects.
func (v *variable) bindObject(rt insideRuntime) bool {
	w, isWindow := rt.Window(v.v)
	switch {
	case isWindow:
		l := w.Layout()
		v.form = form{Kind: kindWindow, Type: uint64(l.Signature), Size: l.Size}
		v.window = w
	case v.v.Type() == reflect.TypeFor[*mpi.Comm]():
		v.Kind = kindComm
	case v.v.Type() == reflect.TypeFor[*mpi.Persistent]():
		v.Kind = kindRequest
	default:
		return false
	}
	return true
}

func (v *variable) comm() *mpi.Comm { return v.v.Interface().(*mpi.Comm) }

func (v *variable) request() *mpi.Persistent { return v.v.Interface().(*mpi.Persistent) }

// memory returns where the variable's data lie, or nil if that is not one piece.
func (v *variable) memory() []byte {
	if !v.isData() || v.Kind == kindEncoded {
		return nil
	}
	return layout.Memory(v.v)
}

// locate returns the place of buf in protected memory, or nil if it has none.
func (vs *variables) locate(buf []byte) *anchor {
	for _, v := range vs.all {
		if offset, within := layout.Offset(v.memory(), buf); within {
			return &anchor{v.name, offset}
		}
	}
	return nil
}

// at returns the memory at a place.
func (vs *variables) at(a *anchor, size int) ([]byte, error) {
	if v := vs.byName[a.Name]; v != nil {
		if memory := v.memory(); a.Offset <= len(memory) && size <= len(memory)-a.Offset {
			return memory[a.Offset:][:size], nil
		}
	}
	return nil, damagedf("the journal places %d bytes at offset %d of %q, where there are none", size, a.Offset, a.Name)
}

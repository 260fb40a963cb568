package attribute

import (
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// The program's keys lie between the predefined ones of the two ABIs.
const (
	firstKey   = 1 << 10
	maxKeyvals = 1 << 24
)

// An Object is a kind of object that has attributes.
type Object string

// The kinds of object.
const (
	Comm     Object = "communicator"
	Datatype Object = "datatype"
	Win      Object = "window"
)

// Functions are what a keyval calls. They get the handle of the attribute's owner, and run with no lock held.
type Functions interface {
	// Copy returns the value for a duplicate of the owner, or false if that is to have none.
	Copy(owner uintptr, key int, value *Value) (Value, bool, error)
	// Delete hears that an attribute is to go. If it fails, the attribute stays.
	Delete(owner uintptr, key int, value *Value) error
}

// A Keyval is what the attributes under one key have in common. Its key is valid until the program
// has freed it and its last attribute has gone.
type Keyval struct {
	key       int
	object    Object
	functions Functions
	table     *Keyvals

	// These are guarded by the table's lock.
	freed      bool
	attributes int
}

// Functions returns what the keyval calls.
func (k *Keyval) Functions() Functions { return k.functions }

// SetFunctions replaces them. The keyval must have no attributes yet.
func (k *Keyval) SetFunctions(f Functions) { k.functions = f }

// Free drops the program's reference. Doing so again does nothing.
func (k *Keyval) Free() {
	k.table.mu.Lock()
	defer k.table.mu.Unlock()
	k.freed = true
	k.review()
}

// count notes that attributes have come or gone.
func (k *Keyval) count(change int) {
	k.table.mu.Lock()
	defer k.table.mu.Unlock()
	k.attributes += change
	k.review()
}

func (k *Keyval) review() {
	if k.freed && k.attributes == 0 && k.table.byKey[k.key] == k {
		delete(k.table.byKey, k.key)
	}
}

// Keyvals finds keyvals by their keys. The zero Keyvals is empty, and it is safe for use by many goroutines.
type Keyvals struct {
	mu    sync.Mutex
	byKey map[int]*Keyval
	next  int // it goes round, so that a stale key is not soon taken for another
}

// Create makes a keyval for one kind of object, and returns its key.
func (t *Keyvals) Create(object Object, functions Functions) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byKey) == maxKeyvals {
		return 0, fault.New(abi.ERR_OTHER, "all %d keyvals are in use; free some", maxKeyvals)
	}
	if t.byKey == nil {
		t.byKey = make(map[int]*Keyval)
	}
	for {
		key := firstKey + t.next
		t.next = (t.next + 1) % maxKeyvals
		if t.byKey[key] == nil {
			t.byKey[key] = &Keyval{key: key, object: object, functions: functions, table: t}
			return key, nil
		}
	}
}

// Lookup returns the keyval of a key, which must be for the given kind of object.
func (t *Keyvals) Lookup(object Object, key int) (*Keyval, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	k := t.byKey[key]
	switch {
	case k == nil:
		return nil, fault.New(abi.ERR_KEYVAL, "%#x is no keyval that the program has made and not freed", key)
	case k.object != object:
		return nil, fault.New(abi.ERR_KEYVAL, "the keyval %#x is for a %s, and not for a %s", key, k.object, object)
	}
	return k, nil
}

// Package attribute has the values that a program caches on communicators, datatypes and windows,
// and the keyvals under which it does.
//
// A keyval's functions may call MPI, and so come back to the same set. No lock is held while they run.
package attribute

import (
	"slices"
	"sync"
)

// A Kind says what the word of a value is, which depends on the language that has set it.
type Kind uint8

const (
	// Address is a pointer, as C sets.
	Address Kind = iota
	// Int is an int, as Fortran's MPI_ATTR_PUT sets. C gets a pointer to it.
	Int
	// Aint is an MPI_Aint, as Fortran's other calls set. C gets a pointer to it.
	Aint
)

// A Value is that of an attribute.
type Value struct {
	Kind Kind
	Word int
}

// A Set is the attributes of one object. The zero Set is empty, and it is safe for use by many goroutines.
type Set struct {
	mu      sync.Mutex
	entries []*entry // in the order in which they were set
	// constants has the predefined attributes that have been asked for.
	constants map[int]*Value
}

type entry struct {
	keyval *Keyval
	value  Value
	// going says that its delete function is running. It can still be read, but is not deleted again.
	going bool
}

// Get returns the value under a keyval, or nil. The value stays at that address, unchanged, for as
// long as the attribute lasts.
func (s *Set) Get(k *Keyval) *Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range slices.Backward(s.entries) {
		if e.keyval == k {
			return &e.value
		}
	}
	return nil
}

// Constant returns the value of a predefined attribute at an address that lasts as long as the set.
func (s *Set) Constant(key int, value Value) *Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.constants == nil {
		s.constants = make(map[int]*Value)
	}
	if s.constants[key] == nil {
		s.constants[key] = &value
	}
	return s.constants[key]
}

// Put sets an attribute, once the one that it replaces has been deleted.
func (s *Set) Put(owner uintptr, k *Keyval, value Value) error {
	k.count(1)
	for {
		s.mu.Lock()
		old := s.take(k)
		if old == nil {
			s.entries = append(s.entries, &entry{keyval: k, value: value})
			s.mu.Unlock()
			return nil
		}
		s.mu.Unlock()
		if err := s.delete(owner, old); err != nil {
			k.count(-1)
			return err
		}
	}
}

// Delete deletes the attribute under a keyval, if there is one.
func (s *Set) Delete(owner uintptr, k *Keyval) error {
	s.mu.Lock()
	e := s.take(k)
	s.mu.Unlock()
	if e == nil {
		return nil
	}
	return s.delete(owner, e)
}

// Clear deletes the attributes, the newest first. It stops at one whose delete function fails.
func (s *Set) Clear(owner uintptr) error {
	for e := s.takeNewest(); e != nil; e = s.takeNewest() {
		if err := s.delete(owner, e); err != nil {
			return err
		}
	}
	return nil
}

// Discard is Clear for an owner that goes whatever the delete functions say. It returns the first failure.
func (s *Set) Discard(owner uintptr) (first error) {
	for e := s.takeNewest(); e != nil; e = s.takeNewest() {
		err := e.keyval.functions.Delete(owner, e.keyval.key, &e.value)
		s.remove(e)
		if first == nil {
			first = err
		}
	}
	return first
}

// CopyTo gives a duplicate of the owner the attributes that the copy functions choose. If one of
// those fails, the duplicate keeps the attributes that it has got so far.
func (s *Set) CopyTo(owner uintptr, duplicate *Set) error {
	s.mu.Lock()
	entries := slices.Clone(s.entries)
	s.mu.Unlock()
	for _, e := range entries {
		if !s.stays(e) { // an earlier copy function may have deleted it
			continue
		}
		value, wanted, err := e.keyval.functions.Copy(owner, e.keyval.key, &e.value)
		if err != nil {
			return err
		}
		if wanted {
			e.keyval.count(1)
			duplicate.mu.Lock()
			duplicate.entries = append(duplicate.entries, &entry{keyval: e.keyval, value: value})
			duplicate.mu.Unlock()
		}
	}
	return nil
}

func (s *Set) stays(e *entry) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !e.going
}

// take marks as going the newest entry that is not yet, and returns it. It looks only under k, unless
// that is nil. The set must be locked.
func (s *Set) take(k *Keyval) *entry {
	for _, e := range slices.Backward(s.entries) {
		if !e.going && (k == nil || e.keyval == k) {
			e.going = true
			return e
		}
	}
	return nil
}

func (s *Set) takeNewest() *entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.take(nil)
}

// delete removes an entry that has been taken, or puts it back if its delete function fails.
func (s *Set) delete(owner uintptr, e *entry) error {
	if err := e.keyval.functions.Delete(owner, e.keyval.key, &e.value); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		e.going = false
		return err
	}
	s.remove(e)
	return nil
}

func (s *Set) remove(e *entry) {
	s.mu.Lock()
	s.entries = slices.DeleteFunc(s.entries, func(other *entry) bool { return other == e })
	s.mu.Unlock()
	e.keyval.count(-1)
}

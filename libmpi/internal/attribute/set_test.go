package attribute_test

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
)

// onDelete is the functions of a keyval that copies every value, and is told of each that goes.
type onDelete func(word int) error

func (onDelete) Copy(_ uintptr, _ int, v *attribute.Value) (attribute.Value, bool, error) {
	return *v, true, nil
}

func (f onDelete) Delete(_ uintptr, _ int, v *attribute.Value) error { return f(v.Word) }

func newKeyval(t *testing.T, table *attribute.Keyvals, f onDelete) (*attribute.Keyval, int) {
	t.Helper()
	key, createErr := table.Create(attribute.Comm, f)
	k, err := table.Lookup(attribute.Comm, key)
	succeeds(t, createErr, err)
	return k, key
}

func succeeds(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Error(err)
	}
}

func TestADeleteFunctionMayComeBackToItsSet(t *testing.T) {
	var (
		table   attribute.Keyvals
		s       attribute.Set
		a, b, c *attribute.Keyval
		deleted []int
	)
	note := func(word int) error {
		deleted = append(deleted, word)
		return nil
	}
	a, _ = newKeyval(t, &table, note)
	b, _ = newKeyval(t, &table, note)
	c, _ = newKeyval(t, &table, func(word int) error { return errors.Join(note(word), s.Delete(0, c), s.Delete(0, a)) })
	for i, k := range []*attribute.Keyval{b, a, b, c} {
		succeeds(t, s.Put(0, k, attribute.Value{Word: i}))
	}
	succeeds(t, s.Clear(0))
	if want := []int{0, 3, 1, 2}; !slices.Equal(deleted, want) {
		t.Errorf("the values went in the order %v, want %v", deleted, want)
	}
}

func TestAFreedKeyLastsUntilItsLastAttributeGoes(t *testing.T) {
	var (
		table   attribute.Keyvals
		s, twin attribute.Set
	)
	refusal := errors.New("not now")
	k, key := newKeyval(t, &table, func(int) error { return refusal })
	succeeds(t, s.Put(0, k, attribute.Value{Word: 1}), s.CopyTo(0, &twin))
	k.Free()
	for i, err := range []error{s.Put(0, k, attribute.Value{Word: 2}), s.Delete(0, k), s.Clear(0), twin.Discard(0)} {
		if !errors.Is(err, refusal) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	if _, err := table.Lookup(attribute.Comm, key); err != nil || s.Get(k).Word != 1 || twin.Get(k) != nil {
		t.Fatalf("the sets have %v and %v, and the key gives %v", s.Get(k), twin.Get(k), err)
	}
	refusal = nil
	succeeds(t, s.Clear(0))
	if _, err := table.Lookup(attribute.Comm, key); err == nil {
		t.Error("the key has outlived its attributes")
	}
}

func TestEachValueThatGoroutinesReplaceIsDeletedOnce(t *testing.T) {
	var (
		table attribute.Keyvals
		s     attribute.Set
		sum   atomic.Int64
		all   sync.WaitGroup
	)
	k, _ := newKeyval(t, &table, func(word int) error {
		sum.Add(int64(word))
		return nil
	})
	for range 4 {
		all.Go(func() {
			for word := range 1000 {
				succeeds(t, s.Put(0, k, attribute.Value{Word: word}))
			}
		})
	}
	all.Wait()
	succeeds(t, s.Clear(0))
	if want := int64(4 * 999 * 1000 / 2); sum.Load() != want {
		t.Errorf("the deleted values sum to %d, want %d", sum.Load(), want)
	}
}

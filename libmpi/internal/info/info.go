// Package info has the contents of MPI's info objects: keys and their values, in order.
package info

import (
	"iter"
	"maps"
	"slices"
)

// Pairs are keys with values, in the order in which the keys were first set. The zero Pairs has none.
// Its copies share their contents, so only its one owner may call Set and Delete, and gives others a Clone.
type Pairs struct {
	keys   []string
	values map[string]string
}

// Len returns the number of keys.
func (p Pairs) Len() int { return len(p.keys) }

// Key returns the nth key, counting from 0.
func (p Pairs) Key(n int) string { return p.keys[n] }

// Get returns the value of a key, or false if there is no such key.
func (p Pairs) Get(key string) (string, bool) {
	value, found := p.values[key]
	return value, found
}

// All yields each key with its value, in order.
func (p Pairs) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, key := range p.keys {
			if !yield(key, p.values[key]) {
				return
			}
		}
	}
}

// Clone returns a copy that shares nothing with p.
func (p Pairs) Clone() Pairs { return Pairs{slices.Clone(p.keys), maps.Clone(p.values)} }

// With returns a clone in which key has the given value.
func (p Pairs) With(key, value string) Pairs {
	clone := p.Clone()
	clone.Set(key, value)
	return clone
}

// Set gives a key a value. A key that is there already keeps its place.
func (p *Pairs) Set(key, value string) {
	if p.values == nil {
		p.values = make(map[string]string)
	}
	if _, found := p.values[key]; !found {
		p.keys = append(p.keys, key)
	}
	p.values[key] = value
}

// Delete removes a key, and reports whether it was there.
func (p *Pairs) Delete(key string) bool {
	at := slices.Index(p.keys, key)
	if at < 0 {
		return false
	}
	p.keys = slices.Delete(p.keys, at, at+1)
	delete(p.values, key)
	return true
}

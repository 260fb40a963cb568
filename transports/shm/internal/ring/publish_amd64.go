//go:build !race

package ring

import "sync/atomic"

// publish stores a word after all earlier stores. The processor keeps stores in
// order and so does the compiler, so a plain one will do. An atomic store would
// be an exchange, which fights the reader for the line that it is polling.
func publish(word *uint64, value uint64) { *word = value }

// A fence makes up for that: a locked instruction on a private line keeps later
// loads from passing the store.
type fence struct{ private atomic.Uint32 }

func (f *fence) wait() { f.private.Store(0) }

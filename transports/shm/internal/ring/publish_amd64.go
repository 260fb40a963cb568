//go:build !race

package ring

import "sync/atomic"

// publish stores a word after all earlier stores. The processor keeps stores in
// order, so a plain one will do if the compiler keeps that order too. Go does not
// promise that, so publish_test.go checks the machine code of every caller.
//
// An atomic store would be an exchange, which fights the reader for the cache line
// that it is polling.
func publish(word *uint64, value uint64) { *word = value }

// A fence keeps later loads from passing a plain publish, as the processor would
// otherwise let them. It is a locked instruction on a word that the reader never touches.
type fence struct{ private atomic.Uint32 }

func (f *fence) wait() { f.private.Store(0) }

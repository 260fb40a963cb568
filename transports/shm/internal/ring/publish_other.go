//go:build !amd64 || race

package ring

import "sync/atomic"

// publish stores a word after all earlier stores.
func publish(word *uint64, value uint64) { atomic.StoreUint64(word, value) }

// A fence has nothing to do, since no atomic load passes an atomic store.
type fence struct{}

func (*fence) wait() {}

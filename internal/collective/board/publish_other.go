//go:build !amd64 || race

package board

import "sync/atomic"

// publish stores a word after all earlier stores.
func publish(word *uint64, value uint64) { atomic.StoreUint64(word, value) }

func claim(*cell) {}

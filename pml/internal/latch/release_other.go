//go:build !amd64 || race

package latch

import "sync/atomic"

func release(word *uint32) { atomic.StoreUint32(word, 0) }

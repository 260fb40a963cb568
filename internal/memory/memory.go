// Package memory allocates from the Go heap where the size comes from a peer, a file
// or the program, and gives an error where make would end the process.
//
// Go's runtime dies when the system refuses it memory: under ulimit -v or -d, or by
// the kernel's overcommit policy. So the system is asked first (system.go), and if it
// would refuse, the heap may still have room of its own (heap.go). A limit that is
// enforced only as pages are touched, such as a cgroup's, is not seen here.
package memory

import (
	"fmt"
	"math"
	"reflect"
	"sync"

	"go.uber.org/atomic"
	"golang.org/x/sys/unix"
)

// ErrExhausted is wrapped by every error of this package.
const ErrExhausted = unix.ENOMEM

const (
	// Small is the size below which nothing is checked or counted. The runtime needs
	// as much for itself at any time.
	Small = 4 << 10
	// unaskedLimit is how much may be allocated between two questions to the system.
	// Each question leaves room for that.
	unaskedLimit = 4 << 20
	// maxSize keeps sums of sizes from overflowing. No system has as much.
	maxSize = min(1<<47, math.MaxInt/2)
)

// The state is global because the heap is.
var (
	unasked atomic.Int64 // bytes allocated since the system last said yes
	heap    heapRoom
	// asking is held from a question to its allocation, or two goroutines could be
	// promised the same room.
	asking sync.Mutex
)

// Make is make([]T, n).
func Make[T any](n int) (s []T, err error) {
	err = Guard(Size(n, reflect.TypeFor[T]().Size()), func() { s = make([]T, n) })
	return s, err
}

// Size returns the bytes that n elements take, or more than can be allocated if n is
// negative or the product too large.
func Size(n int, each uintptr) int {
	if n < 0 || each > 0 && uintptr(n) > math.MaxInt/each {
		return math.MaxInt
	}
	return n * int(each)
}

// Guard calls allocate, which takes up to size bytes from the heap and does nothing
// else, unless there is no room for them.
func Guard(size int, allocate func()) error {
	if size < Small {
		allocate()
		return nil
	}
	if size < unaskedLimit && unasked.Add(int64(size)) < unaskedLimit {
		allocate()
		heap.held(size)
		return nil
	}
	asking.Lock()
	defer asking.Unlock()
	switch {
	case size > maxSize:
	case systemHas(size):
		unasked.Store(0)
		allocate()
		heap.held(size)
		return nil
	case heap.reuse(size, allocate):
		return nil
	}
	return fmt.Errorf("%w for %d bytes: see ulimit -v and the machine's free memory", ErrExhausted, size)
}

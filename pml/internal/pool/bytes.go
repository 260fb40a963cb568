package pool

import "github.com/railyard-mpi/railyard/internal/memory"

// align is the alignment of what Bytes returns.
const align = 64

// Bytes returns size zeroed bytes of the Go heap, or an error where make would end the
// process. It relies on the runtime's aligning an object to any power of two that divides
// its size, up to a page.
func Bytes(size int) ([]byte, error) {
	buf, err := memory.Make[byte]((size + align - 1) &^ (align - 1))
	if err != nil {
		return nil, err
	}
	return buf[:size], nil
}

package pool

import "github.com/railyard-mpi/railyard/internal/memory"

// Align is the alignment of what Bytes returns.
const Align = 64

// Bytes returns size zeroed bytes of the Go heap, or an error where make would end the
// process. It relies on the runtime's aligning an object to any power of two that divides
// its size, up to a page.
func Bytes(size int) ([]byte, error) {
	buf, err := memory.Make[byte]((size + Align - 1) &^ (Align - 1))
	if err != nil {
		return nil, err
	}
	return buf[:size], nil
}

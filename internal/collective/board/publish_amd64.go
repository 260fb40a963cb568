//go:build !race

package board

// publish stores a word after all earlier stores. This processor keeps stores in order, and the
// compiler cannot move one past a call of assembly. An atomic store would be an exchange, which
// waits for the cache line that the readers are polling.
//
//go:noescape
func publish(word *uint64, value uint64)

// claim fetches a cell for writing.
//
//go:noescape
func claim(c *cell)

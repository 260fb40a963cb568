//go:build !amd64 || race

package bulk

// The race detector would not see assembly read the source.
func copyLong(dst, src []byte) int { return copy(dst, src) }

//go:build !amd64

package ring

// prefetch is only a hint, which this architecture goes without.
func prefetch(*uint64, uint64) {}

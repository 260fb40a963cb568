//go:build !linux

package memory

// PreferHugePages does nothing here.
func PreferHugePages([]byte) {}

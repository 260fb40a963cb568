//go:build !linux

package plainstore

// confine leaves the choice of processor to the system.
func confine(int) {}

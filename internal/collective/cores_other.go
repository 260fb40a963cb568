//go:build !linux

package collective

import "runtime"

// markCores sets the bit of each core that this process may run on.
func markCores(cores []byte) {
	for core := range min(runtime.NumCPU(), 8*len(cores)) {
		cores[core/8] |= 1 << (core % 8)
	}
}

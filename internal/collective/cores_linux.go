package collective

import "golang.org/x/sys/unix"

// markCores sets the bit of each core that this process may run on.
func markCores(cores []byte) {
	var allowed unix.CPUSet
	unknown := unix.SchedGetaffinity(0, &allowed) != nil // as with too many cores to list
	for core := range 8 * len(cores) {
		if unknown || allowed.IsSet(core) {
			cores[core/8] |= 1 << (core % 8)
		}
	}
}

//go:build !linux

package binding

import "runtime"

func Allowed() []int {
	cpus := make([]int, runtime.NumCPU())
	for cpu := range cpus {
		cpus[cpu] = cpu
	}
	return cpus
}

// Thread does nothing, because macOS binds nothing to a CPU.
func Thread([]int) {}

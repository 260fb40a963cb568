//go:build !linux

package launch

import "runtime"

func allowedCPUs() []int {
	cpus := make([]int, runtime.NumCPU())
	for cpu := range cpus {
		cpus[cpu] = cpu
	}
	return cpus
}

func byCore(cpus []int) []int { return cpus }

// bindThread does nothing, because macOS binds nothing to a CPU.
func bindThread([]int) {}

package binding

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// mostCPUs is far above what Linux can be built for.
const mostCPUs = 1 << 16

// Allowed returns the CPUs on which the calling thread may run.
func Allowed() []int { return allowed(unix.SchedGetaffinityDynamic) }

// allowed asks with ever larger sets, since the kernel refuses one that could not hold all the
// CPUs that the machine might have.
func allowed(getAffinity func(pid int, set unix.CPUSetDynamic) error) (cpus []int) {
	for size := 1024; size <= mostCPUs; size *= 2 {
		set := unix.NewCPUSet(size)
		if err := getAffinity(0, set); errors.Is(err, unix.EINVAL) {
			continue
		}
		for cpu := range size {
			if set.IsSet(cpu) {
				cpus = append(cpus, cpu)
			}
		}
		break
	}
	return cpus
}

// Thread confines the calling thread, and so the processes that it forks. A
// job runs as well unbound, so a refusal is no error.
func Thread(cpus []int) {
	if len(cpus) > 0 {
		_ = unix.SchedSetaffinityDynamic(0, setOf(cpus))
	}
}

func setOf(cpus []int) unix.CPUSetDynamic {
	set := unix.NewCPUSet(slices.Max(cpus) + 1)
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	return set
}

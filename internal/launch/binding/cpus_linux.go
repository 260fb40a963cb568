package binding

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Allowed returns the CPUs on which the calling thread may run.
func Allowed() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	var cpus []int
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// byCore orders CPUs so that the threads of a core, and the cores of a socket,
// are neighbours. Linux numbers the first thread of every core before any second.
func byCore(cpus []int) []int {
	type place struct{ socket, core int }
	firstNumber := func(cpu int, file string) (n int) {
		text, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/%s", cpu, file))
		_, _ = fmt.Sscanf(string(text), "%d", &n) // without sysfs the order stays
		return n
	}
	places := make(map[int]place, len(cpus))
	for _, cpu := range cpus {
		places[cpu] = place{firstNumber(cpu, "physical_package_id"), firstNumber(cpu, "thread_siblings_list")}
	}
	return slices.SortedStableFunc(slices.Values(cpus), func(a, b int) int {
		return cmp.Or(places[a].socket-places[b].socket, places[a].core-places[b].core)
	})
}

// Thread confines the calling thread, and so the processes that it forks. A
// job runs as well unbound, so a refusal is no error.
func Thread(cpus []int) {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	_ = unix.SchedSetaffinity(0, &set)
}

package plainstore

import "golang.org/x/sys/unix"

// confine keeps this thread on every second processor, from number 0 or 1 of those that it may
// use. A busy kernel would otherwise often run both sides in turn on one. If that fails, the test
// only has fewer chances to see a fault.
func confine(side int) {
	var allowed, chosen unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	for cpu, seen := 0, 0; seen < allowed.Count(); cpu++ {
		if !allowed.IsSet(cpu) {
			continue
		}
		if seen%2 == side {
			chosen.Set(cpu)
		}
		seen++
	}
	_ = unix.SchedSetaffinity(0, &chosen)
}

package sched

import (
	"os"
	"runtime"
	"strconv"
)

// KeepSpareProc lets background work run beside a goroutine that computes.
//
// Go gives a process that is bound to one CPU a GOMAXPROCS of 1. Another goroutine then runs only
// when the one that computes is preempted, every 10 to 20 ms. With 2, it has a thread of its own,
// which the kernel runs as soon as it wakes. A value that the user has chosen stays.
//
// With more CPUs nothing is added. A program that starts GOMAXPROCS workers would take the spare
// one too, and they would no longer get a CPU each. Nor is the change ever undone, or put off
// until it is needed: how a program divides its work must not depend on timing.
func KeepSpareProc() {
	if lacksSpareProc(runtime.NumCPU(), runtime.GOMAXPROCS(0), os.Getenv("GOMAXPROCS")) {
		runtime.GOMAXPROCS(2)
	}
}

// lacksSpareProc reports whether procs is 1 because Go has chosen that.
func lacksSpareProc(cpus, procs int, variable string) bool {
	chosen, err := strconv.ParseInt(variable, 10, 32)
	return cpus == 1 && procs == 1 && (err != nil || chosen < 1)
}

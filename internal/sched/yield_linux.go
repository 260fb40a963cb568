package sched

import "golang.org/x/sys/unix"

// yieldProcess is a raw call: telling the runtime would cost more than the
// call, and would invite it to hand this thread's work to another.
func yieldProcess() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

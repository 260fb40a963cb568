//go:build !linux

package sched

import "runtime"

// yieldProcess does the best that can be done without sched_yield.
func yieldProcess() { runtime.Gosched() }

// Package memorytest runs a test in a process that is short of memory. It needs Linux.
package memorytest

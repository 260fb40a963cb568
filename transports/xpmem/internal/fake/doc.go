// Package fake stands in for the XPMEM driver in tests, within a process and
// between processes, on a kernel that does not have it.
package fake

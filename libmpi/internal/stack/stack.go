// Package stack makes a goroutine's stack big enough for the program's signal handlers.
//
// A handler that was installed without SA_ONSTACK runs on whatever stack the thread is using. During
// a call that is a goroutine's, which has only a few hundred bytes to spare. Each of the program's
// threads has one goroutine for all its calls, and the library is built with gcshrinkstackoff, so
// it is enough to grow that goroutine's stack once.
package stack

// Grow makes the caller's stack 8 MiB, as a thread's is. It touches none of that memory.
func Grow()

// Package poller watches descriptors for a caller that usually polls and only
// sometimes sleeps, as a polled btl.Module does. It exists only on Linux.
//
// The module gives [New] a function that calls its sink's Wake. Its Poll calls
// [Poller.Disarm], and serves what [Poller.Ready] returns. Its Arm is [Poller.Arm].
// Package btl/socket reads and writes a connection's descriptor without blocking.
//
// # How it works
//
// The descriptors are in an inner epoll, which the caller asks without blocking.
// That one is nested, for one shot at a time, in an outer epoll, on which a
// goroutine waits through Go's own poller. So no thread is tied up in waiting,
// and none is woken by a packet unless the caller has armed the poller.
package poller

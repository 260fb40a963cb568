// Package stress has only a test. It runs seeded random programs, with many goroutines,
// contexts, cancels, probes and windows, on the real scheduler and the real transports.
// It is meant for the race detector, which the simulator gives nothing to see.
//
// A job plays a few scenes at once, each on its own communicator. Every goroutine keeps a
// private record of what its calls reported, and the records are compared when the job is
// over, so the test adds little ordering of its own that could hide a race.
package stress

// Package recovery has only tests and benchmarks. They kill ranks of the examples,
// running as real processes, and see them replaced by replay.
package recovery

// Package soak holds the test that runs a job for a long time, with every kind of
// traffic, failing rails and checkpoints, and finds what leaks.
package soak

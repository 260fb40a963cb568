// Package sched is the seam through which the stack blocks, tells the time and
// starts background work. The host's scheduler is the default. The simulator
// gives each layer its own, and so runs real programs as coroutines on a
// virtual clock.
//
// Code above the seam holds no lock across Bell.Wait or a yield, and lets
// neither the order of a map nor an unseeded random number steer it. The
// simulator ends a killed rank's goroutines by a panic where they wait, so a
// function that lets go of a lock in order to wait does not defer its unlocking.
package sched

import (
	"context"
	"time"
)

// Forever is a timeout that never ends.
const Forever time.Duration = 1<<63 - 1

// A Scheduler runs goroutines and keeps time.
type Scheduler interface {
	// Now returns the time since some fixed moment. It never goes back.
	Now() time.Duration
	// Go runs f concurrently.
	Go(f func())
	// NewBell returns a bell that has not been rung.
	NewBell() Bell
	// Spins reports whether anything can change while a goroutine keeps the
	// processor, so that polling in a loop makes sense.
	Spins() bool
	// YieldGoroutine lets other goroutines run.
	YieldGoroutine()
	// YieldProcess lets other processes run.
	YieldProcess()
}

// A Bell wakes one goroutine. A ring is remembered until the next Wait, and
// several count as one.
type Bell interface {
	// Ring never blocks, and may be called from any goroutine.
	Ring()
	// Wait returns true once the bell has been rung, or false when ctx ends
	// or the timeout passes. Calls must not overlap.
	Wait(ctx context.Context, timeout time.Duration) bool
}

package pml

import "slices"

// StatsWithoutOps is Stats with the list of ops emptied, so that a visit to any of them panics.
func StatsWithoutOps(e *Engine) Stats {
	e.lock()
	defer e.unlock()
	all := e.ops.All()
	defer copy(all, slices.Clone(all))
	clear(all)
	return e.currentStats()
}

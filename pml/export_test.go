package pml

// Parked returns how many goroutines are parked.
func Parked(e *Engine) (n int) {
	e.lock()
	defer e.unlock()
	for range e.waiters.parked.All() {
		n++
	}
	return n
}

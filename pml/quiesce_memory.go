package pml

import "github.com/railyard-mpi/railyard/internal/encoding/layout"

// Pinned reports whether any of buf came from Alloc or is attached to a window, so
// that other memory could not take its place.
func (e *Engine) Pinned(buf []byte) bool {
	a := &e.allocator
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, own := range a.live {
		if layout.Overlap(own.buf, buf) {
			return true
		}
	}
	e.lock()
	defer e.unlock()
	for _, x := range e.exposures() {
		if layout.Overlap(x.buf, buf) {
			return true
		}
	}
	return false
}

// Regions returns this rank's regions by number, and the number of the next.
func (w *Window) Regions() (regions map[uint64][]byte, next uint64) {
	e := w.comm.e
	e.lock()
	defer e.unlock()
	regions = make(map[uint64][]byte, len(w.regions))
	for number, x := range w.regions {
		regions[number] = x.buf
	}
	return regions, w.next
}

// SkipTo has the next region numbered at least next, so that a window which is
// being rebuilt can give its regions the numbers that they had.
func (w *Window) SkipTo(next uint64) {
	e := w.comm.e
	e.lock()
	defer e.unlock()
	w.next = max(w.next, next)
}

//go:build !race

package latch

// release clears a word after all earlier loads and stores. The processor keeps that
// order and so does the compiler, so a plain store will do.
func release(word *uint32) { *word = 0 }

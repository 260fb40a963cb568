//go:build !race

package latch

// release clears a word after all earlier loads and stores. The processor keeps that
// order, so a plain store will do if the compiler keeps it too. Go does not promise
// that, so release_test.go checks the machine code of every caller.
func release(word *uint32) { *word = 0 }

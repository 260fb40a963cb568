package ring

// prefetch asks for one or more lines from word on, for writing. It is only a hint
// to the processor, and neither reads nor writes memory.
//
//go:noescape
func prefetch(word *uint64, lines uint64)

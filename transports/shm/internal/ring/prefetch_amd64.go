package ring

// prefetch asks for the line of word, for writing. It is only a hint to the
// processor, and neither reads nor writes memory.
//
//go:noescape
func prefetch(word *uint64)

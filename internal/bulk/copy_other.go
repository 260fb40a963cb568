//go:build !amd64 || race

package bulk

// canStream says whether a Copier has a choice. Other processors have no store that is sure to
// pass the caches, and the race detector would not see assembly read the source.
const canStream = false

func copyCached(dst, src []byte) { copy(dst, src) }

func stream(dst, src []byte) { copy(dst, src) }

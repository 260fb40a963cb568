package stream

import (
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

func TestASkimmerFindsOnlyTheTrueGoodbyeHoweverTheStreamIsCut(t *testing.T) {
	goodbye := appendGoodbye(nil)
	frame := append(appendHead(nil, &btl.Frame{Header: goodbye, Payload: goodbye}), goodbye...)
	whole := slices.Concat(frame, appendHead(nil, note("x")), frame, goodbye)
	for size := 1; size <= len(whole); size++ {
		var s skimmer
		left := len(whole)
		for piece := range slices.Chunk(whole, size) {
			left -= len(piece)
			if got := s.skim(piece); got != (left == 0) {
				t.Fatalf("in pieces of %d, with %d bytes to come, skim gave %v", size, left, got)
			}
		}
	}
	if new(skimmer).skim(append(make([]byte, prefixSize), goodbye...)) {
		t.Error("a goodbye was found behind a damaged prefix")
	}
}

package pml

import (
	"testing"

	"pgregory.net/rapid"
)

func TestAChunkWindowAgreesWithASetAndSurvivesTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var w, copied chunkWindow
		w.reset(0, [2]uint64{})
		var arrived [3 * windowChunks]bool
		for range len(arrived) - windowChunks {
			i := w.base + rapid.Uint64Range(0, windowChunks-1).Draw(t, "ahead")
			if w.has(i) {
				i = w.base
			}
			w.add(i)
			arrived[i] = true
		}
		copied.reset(w.base, w.words)
		for i, want := range arrived {
			if copied.has(uint64(i)) != want {
				t.Fatalf("chunk %d: want %v in %+v", i, want, w)
			}
		}
		if arrived[w.base] || !w.spans(w.base+windowChunks-1) || w.spans(w.base+windowChunks) {
			t.Fatalf("got %+v", w)
		}
	})
}

func TestChunksCoverATransferExactly(t *testing.T) {
	for _, c := range []chunking{{1, 64}, {64, 64}, {65, 64}, {5<<30 + 1, 4 << 20}} {
		end := 0
		for i := range c.count() {
			if c.offset(i) != end || c.length(i) <= 0 || c.length(i) > c.chunk {
				t.Fatalf("%+v: chunk %d has %d bytes at %d", c, i, c.length(i), c.offset(i))
			}
			end += c.length(i)
		}
		if end != c.size {
			t.Errorf("%+v: the chunks end at %d", c, end)
		}
	}
}

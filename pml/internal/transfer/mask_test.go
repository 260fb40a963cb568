package transfer

import (
	"testing"

	"pgregory.net/rapid"
)

func TestAChunkMaskAgreesWithASetAndSurvivesTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m, copied chunkMask
		m.reset(0)
		var arrived [3 * maskChunks]bool
		for range len(arrived) - maskChunks {
			i := m.base + rapid.Uint64Range(0, maskChunks-1).Draw(t, "ahead")
			if m.has(i) {
				i = m.base
			}
			m.add(i)
			arrived[i] = true
		}
		copied.set(m.base, m.words)
		for i, want := range arrived {
			if copied.has(uint64(i)) != want {
				t.Fatalf("chunk %d: want %v in %+v", i, want, m)
			}
		}
		if arrived[m.base] || !m.spans(m.base+maskChunks-1) || m.spans(m.base+maskChunks) {
			t.Fatalf("got %+v", m)
		}
	})
}

func TestChunksCoverATransferExactly(t *testing.T) {
	for _, c := range []chunking{{1, 64, 0, 0}, {64, 64, 0, 0}, {65, 64, 0, 0}, {64, 64, 1, 0}, {65, 64, 63, 0}, {5<<30 + 1, 4 << 20, 7, 0}} {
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

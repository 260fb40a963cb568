package ring

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestAConvoyIsSeenWhenFullOrFencedAndNotBefore(t *testing.T) {
	mem := make([]byte, Overhead+64*cellSize)
	w, r := NewWriter(mem), NewReader(mem)
	random := rand.New(rand.NewPCG(1, 2))
	var unread [][]byte
	for round := range 2000 {
		for i := range 1 + random.IntN(convoyCells) {
			record := bytes.Repeat([]byte{byte(round), byte(i)}, 1+random.IntN(min(20+20*i, 50)))
			if !w.Lead(1, record[:1], record[1:]) {
				t.Fatalf("round %d: no room for record %d", round, i)
			}
			w.Prefetch()
			unread = append(unread, record)
			if !w.InConvoy() {
				break
			}
			if r.Ready() {
				t.Fatalf("round %d: the reader sees a convoy of %d records that has not left", round, i+1)
			}
		}
		if w.InConvoy() {
			w.Fence()
		}
		for _, want := range unread {
			if kind, header, payload := r.Next(); kind != 1 || !bytes.Equal(append(header, payload...), want) {
				t.Fatalf("round %d: got kind %d, %x %x; want %x", round, kind, header, payload, want)
			}
		}
		unread = nil
		if r.Ready() {
			t.Fatalf("round %d: the reader sees a record that was never written", round)
		}
		r.Release()
	}
}

package ring

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestAConvoyIsSeenWhenTheNextBeginsAndNotBefore(t *testing.T) {
	w, r, _ := newRing(64)
	record := make([]byte, usualHeader+wordSize)
	for i := range convoyCells + 1 {
		if r.Ready() {
			t.Fatalf("the reader sees a convoy of %d records that has not left", i)
		}
		w.Hold(1, record[:usualHeader], record[usualHeader:])
	}
	seen := 0
	for kind, _, _ := r.Next(); kind == 1; kind, _, _ = r.Next() {
		seen++
	}
	if seen != convoyCells {
		t.Errorf("the reader sees %d records, want the %d of the first convoy", seen, convoyCells)
	}
}

func TestRecordsThatAreHeldComeInOrderAmongOthersByTheNextFence(t *testing.T) {
	w, r, _ := newRing(64)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 5000 {
		var unread [][]byte
		for i := range 1 + random.IntN(3*convoyCells) {
			size := []int{wordSize, wordSize, random.IntN(100), random.IntN(w.MaxPayload() + 1)}[random.IntN(4)]
			record, write := bytes.Repeat([]byte{byte(round + i)}, usualHeader+size), w.Hold
			if random.IntN(8) == 0 {
				write = w.Write
			}
			if write(1, record[:usualHeader], record[usualHeader:]) {
				unread = append(unread, record)
			} else if i == 0 {
				t.Fatalf("round %d: an empty ring has no room for %d bytes", round, size)
			}
		}
		w.Fence()
		for _, want := range unread {
			if kind, header, payload := r.Next(); kind != 1 || !bytes.Equal(append(header, payload...), want) {
				t.Fatalf("round %d: got kind %d, %x %x; want %x", round, kind, header, payload, want)
			}
		}
		if r.Expect() {
			t.Fatalf("round %d: the reader sees a record that was never written", round)
		}
		r.Release()
	}
}

package reliable

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// nearWrap is a sequence number that is about to wrap.
const nearWrap = 1<<32 - 2

func TestAnInboxGivesEachFrameOnceAndInOrderAcrossTheWrap(t *testing.T) {
	sent := []byte("abcdefghijkl")
	rapid.Check(t, func(t *rapid.T) {
		in := newInbox(nearWrap)
		var got []byte
		for _, frame := range rapid.Permutation(slices.Repeat(sent, 2)).Draw(t, "arrivals") {
			switch sequence := nearWrap + uint32(frame-'a'); {
			case sequence == in.next:
				in.next++
				got = append(got, frame)
				for f, ok := in.takeNext(); ok; f, ok = in.takeNext() {
					got = append(got, f.Payload...)
				}
			case in.duplicate(sequence):
			case !in.hold(sequence, wire.KindNext, wire.Header{0}, []byte{frame}) || in.status().Early[0]>>(sequence-in.next-1)&1 == 0:
				t.Fatalf("frame %c is not held, or not in the status %b", frame, in.status())
			}
		}
		if !slices.Equal(got, sent) || in.bytes != 0 || len(in.early) != 0 {
			t.Fatalf("got %s, and %+v is left", got, in)
		}
	})
}

func TestAnInboxHoldsOnlySoMuch(t *testing.T) {
	var in inbox
	holds := func(sequence uint32, payload string) bool {
		return in.hold(sequence, wire.KindNext, wire.Header{0}, []byte(payload))
	}
	if holds(maxEarlyFrames+1, "") || !holds(maxEarlyFrames, "") {
		t.Error("the limit on frames is not kept")
	}
	in.bytes = maxEarlyBytes - 2
	if holds(1, "ab") || !holds(1, "a") {
		t.Error("the limit on bytes is not kept")
	}
}

func TestAnInboxCopiesWhatItHoldsSinceTheRailReusesItsMemory(t *testing.T) {
	var in inbox
	header, payload := wire.Header("h"), []byte("p")
	in.hold(1, wire.KindNext, header, payload)
	header[0], payload[0] = 'x', 'x'
	in.next++
	if f, _ := in.takeNext(); string(f.Header) != "h" || string(f.Payload) != "p" {
		t.Errorf("got %+v", f)
	}
}

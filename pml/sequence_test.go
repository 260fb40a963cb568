package pml

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAnInboxGivesEachFrameOnceAndInOrderAcrossTheWrap(t *testing.T) {
	sent := []byte("abcdefghijkl")
	rapid.Check(t, func(t *rapid.T) {
		var in inbox
		var got []byte
		in.init(firstNumber)
		for _, frame := range rapid.Permutation(slices.Repeat(sent, 2)).Draw(t, "arrivals") {
			switch sequence := firstNumber + uint32(frame-'a'); {
			case sequence == in.next:
				in.next++
				got = append(got, frame)
				for f, ok := in.takeNext(); ok; f, ok = in.takeNext() {
					got = append(got, f.payload...)
				}
			case in.duplicate(sequence):
			case !in.hold(sequence, header{0}, []byte{frame}) || in.mask()[0]>>(sequence-in.next-1)&1 == 0:
				t.Fatalf("frame %c is not held, or not in the mask %b", frame, in.mask())
			}
		}
		if !slices.Equal(got, sent) || in.bytes != 0 || len(in.early) != 0 {
			t.Fatalf("got %s, and %+v is left", got, in)
		}
	})
}

func TestAnInboxHoldsOnlySoMuch(t *testing.T) {
	var in inbox
	if in.hold(maxEarlyFrames+1, header{0}, nil) || !in.hold(maxEarlyFrames, header{0}, nil) {
		t.Error("the limit on frames is not kept")
	}
	in.bytes = maxEarlyBytes - 2
	if in.hold(1, header{0}, []byte("ab")) || !in.hold(1, header{0}, []byte("a")) {
		t.Error("the limit on bytes is not kept")
	}
}

func TestAnOutboxKeepsFramesUntilTheLastUnsafeOneIsAcknowledged(t *testing.T) {
	var out outbox
	out.init(firstNumber)
	for range 6 {
		out.kept.push()
		out.next++
	}
	out.safeFrom = out.oldest() + 4
	for acked, want := range []int{0, 1, 2, 3, 6, 6, 6} {
		out.acked = firstNumber + uint32(acked)
		if out.acknowledged() != want {
			t.Errorf("with %d acknowledged, %d may go; want %d", acked, out.acknowledged(), want)
		}
	}
}

func TestAnOutboxAsksForAnAckBeforeItIsFullAndAlwaysTakesOneFrame(t *testing.T) {
	for _, size := range []int{0, 1 << 10, 64 << 10} {
		var out outbox
		var total sentTotals
		for !out.wantsAck(size, &total) {
			out.kept.push()
			out.bytes, out.unasked = out.bytes+size, out.unasked+weight(size)
		}
		if !out.hasRoom(size, &total) {
			t.Errorf("frames of %d bytes fill it first", size)
		}
		total.keptBytes = maxKeptTotal + 1
		if out.hasRoom(size, &total) || !new(outbox).hasRoom(size, &total) {
			t.Errorf("over the total, only an empty outbox must take %d bytes", size)
		}
	}
}

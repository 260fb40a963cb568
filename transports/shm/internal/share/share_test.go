package share

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestPiecesAreFewAndCoverTheCopy(t *testing.T) {
	for size, want := range map[int]int{0: 0, 1: 1, MinSize - 1: 1, MinSize: 2, MinSize + 1: 2, 1 << 20: 2, 1<<20 + 1: 4, 5 << 30: 10240} {
		l, pieces, end := Lead(size), 0, 0
		for !l.Finished() {
			from, to, state := l.Claim()
			if state != Claimed || from != end || to <= from || to-from > maxPiece {
				t.Fatalf("size %d: after %d comes %d to %d, in state %d", size, end, from, to, state)
			}
			pieces, end = pieces+1, to
		}
		if pieces != want || end != size {
			t.Errorf("size %d: %d pieces end at %d, want %d pieces", size, pieces, end, want)
		}
	}
	if pieces := newCut(1 << 46).pieces(); pieces > indexMask {
		t.Errorf("%d pieces do not fit the shared word", pieces)
	}
}

func TestEachPieceIsCopiedOnce(t *testing.T) {
	const pieces = 32
	var word atomic.Uint64
	for round := range uint32(2000) {
		var copies [pieces]int // The race detector checks the hand-over too.
		l := Lead(pieces * maxPiece)
		l.Invite(&word, round)
		var helper sync.WaitGroup
		helper.Go(func() {
			h := Help(&word, round, pieces*maxPiece)
			for n := uint32(0); ; n++ {
				from, _, ok := h.Claim()
				if !ok {
					return
				}
				copied := n != round%pieces
				if copied {
					copies[from/maxPiece]++
				}
				runtime.Gosched()
				h.Settle(copied)
			}
		})
		for !l.Finished() {
			if from, _, state := l.Claim(); state == Claimed {
				copies[from/maxPiece]++
			}
			runtime.Gosched()
		}
		for i, n := range copies {
			if n != 1 {
				t.Fatalf("round %d: piece %d was copied %d times", round, i, n)
			}
		}
		helper.Wait()
	}
}

func TestLateOrStoppedHelperGetsNothing(t *testing.T) {
	var word atomic.Uint64
	l := Lead(1 << 20)
	l.Invite(&word, 2)
	late, stopped := Help(&word, 1, 1<<20), Help(&word, 2, 1<<20)
	if _, _, ok := late.Claim(); ok {
		t.Error("the helper of an earlier round got a piece")
	}
	l.Stop()
	if _, _, ok := stopped.Claim(); ok {
		t.Error("a helper got a piece after Stop")
	}
}

func TestLeaderChecksTheWord(t *testing.T) {
	for _, bad := range []uint64{0, 2*backUnit + 2, 3*backUnit + 1} {
		var word atomic.Uint64
		l := Lead(1 << 20)
		l.Invite(&word, 0)
		l.Claim()
		word.Store(bad)
		if _, _, state := l.Claim(); state != Corrupt {
			t.Errorf("word %#x gave state %d", bad, state)
		}
	}
}

func TestRoundsWrap(t *testing.T) {
	// The word holds fewer bits of a round than an invitation does, so there are two wraps.
	for _, wrap := range []uint32{1 << (64 - roundShift), 0} {
		var word atomic.Uint64
		for round := wrap - 2; round != wrap+2; round++ {
			l := Lead(1 << 20)
			l.Invite(&word, round)
			late, invited := Help(&word, round-1, 1<<20), Help(&word, round, 1<<20)
			if _, _, ok := late.Claim(); ok {
				t.Errorf("in round %#x the helper of the one before got a piece", round)
			}
			if _, _, ok := invited.Claim(); !ok {
				t.Errorf("in round %#x the helper got nothing", round)
			}
		}
	}
}

package rma

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
)

func TestAMeetingEndsOnceAndALateMemberCannotReviveIt(t *testing.T) {
	var m meeting
	expect := func(fence uint64, member int, wantMet, wantGaveUp bool) {
		t.Helper()
		if met, gaveUp := m.attend(fence, member, 2, 3); met != wantMet || gaveUp != wantGaveUp {
			t.Fatalf("at fence %d the outcome is %v, %v; want %v, %v", fence, met, gaveUp, wantMet, wantGaveUp)
		}
	}
	expect(1, 0, false, true)
	expect(1, 1, false, false)

	// Member 1 has begun to doubt, just as member 0 comes.
	m.arrived[1].Store(2)
	m.doubt.Store(2<<standingBits + unsettled)
	expect(2, 0, true, false)
	expect(2, 1, true, false)

	// Member 0 passes, and gives up at the next fence before member 1 has looked.
	m.arrived[1].Store(3)
	expect(3, 0, true, false)
	expect(4, 0, false, true)
	expect(3, 1, true, false)
	expect(4, 1, false, false)
}

func TestAllTheMembersFindTheSameOutcome(t *testing.T) {
	const members, fences = 2, 3000
	var (
		m        meeting
		outcomes [members][fences]bool
		all      sync.WaitGroup
	)
	barrier := [members]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)}
	for member := range members {
		all.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(member)))
			for fence := range uint64(fences) {
				met, _ := m.attend(fence+1, member, members, random.IntN(400))
				outcomes[member][fence] = met
				if !met { // if the other has met, this hangs or the outcomes differ
					barrier[1-member] <- struct{}{}
					for len(barrier[member]) == 0 {
						runtime.Gosched()
					}
					<-barrier[member]
				}
			}
		})
	}
	all.Wait()
	if outcomes[0] != outcomes[1] {
		t.Fatal("the members disagree about a fence")
	}
}

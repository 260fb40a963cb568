package reliable

import "testing"

func TestAnOutboxKeepsFramesUntilTheLastUnsafeOneIsAcknowledged(t *testing.T) {
	out := newOutbox(nearWrap)
	for range 6 {
		out.kept.Push()
		out.next++
	}
	out.safeFrom = out.oldest() + 4
	for acked, want := range []int{0, 1, 2, 3, 6, 6, 6} {
		out.acked = nearWrap + uint32(acked)
		if out.needless() != want {
			t.Errorf("with %d acknowledged, %d may go; want %d", acked, out.needless(), want)
		}
	}
}

func TestAnOutboxAsksForAnAckBeforeItIsFull(t *testing.T) {
	for _, size := range []int{0, 1 << 10, 64 << 10} {
		var out outbox
		for !out.wantsAck(weight(size), 0) {
			out.weight += weight(size)
			out.unasked += weight(size)
		}
		if !out.hasRoom(weight(size), out.weight) {
			t.Errorf("frames of %d bytes fill it first", size)
		}
	}
}

func TestAFarPeerMayKeepMostOfTheTotalButLeavesSomeForTheOthers(t *testing.T) {
	total := 0
	for _, want := range []int{24 << 20, 4 << 20, 4 << 20, 0} {
		var out outbox
		for ; out.hasRoom(1<<10, total); total += 1 << 10 {
			out.weight += 1 << 10
		}
		if out.weight != want {
			t.Errorf("an outbox keeps %d bytes; want %d", out.weight, want)
		}
	}
}

func TestOldNewsIsNotTakenForNewWhenTheSequenceComesRound(t *testing.T) {
	out := newOutbox(nearWrap)
	out.next++
	out.sentNews()
	for range 4 {
		if out.age() {
			t.Fatal("it has aged with nothing acknowledged")
		}
		out.next += 1 << 30
		out.acked = out.next - 1
		if !out.age() {
			t.Fatal("it has not aged after a billion frames")
		}
	}
	if out.acked != nearWrap || out.unackedNews() != 0 {
		t.Errorf("the frame that has the old news's number counts as news: %+v", out)
	}
}

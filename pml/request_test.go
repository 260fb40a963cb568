package pml

import "testing"

func TestASpentRequestNeverComesAliveAgain(t *testing.T) {
	r := newRig(t, trustedRail)
	spent := r.Completed(nil)
	r.expect(spent, nil)
	// This is what 2^32 - 1 further operations would do to its op.
	spent.o.generation += 1<<32 - 1
	live := r.World().Irecv(nil, Layout{}, 1, 0)
	if live.o != spent.o {
		t.Fatal("the op was not used again")
	}
	spent.Cancel()
	if spent.Active() || live.Ready() {
		t.Error("a spent request has touched another operation")
	}
}

func TestAMessageLongAcknowledgedStaysSoWhenTheSequenceComesRound(t *testing.T) {
	r := newRig(t, trustedRail)
	r.expect(r.World().Isend(nil, Layout{}, 1, 0, Standard), nil)
	r.lock()
	defer r.unlock()
	p := r.peer(1)
	for range 3 {
		p.out.next += 1 << 30
		p.out.acked = p.out.next
		r.ageMarks(p)
	}
	p.out.next += 1 << 30
	p.out.acked = p.out.next - 1
	r.noteUnheeded(p, true)
	p.out.acked++
	if len(r.closer.unheeded) > 0 {
		t.Error("it is taken for unacknowledged")
	}
}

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

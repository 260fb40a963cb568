package credit

import (
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// announceAll announces until the room runs out. It returns how many announcements are then
// outstanding, and how often the sender asked for more.
func announceAll(r *Room, outstanding int) (total, asked int) {
	for ; ; outstanding++ {
		if r.Ask(outstanding) {
			asked++
		}
		if !r.Allows(outstanding) {
			return outstanding, asked
		}
		r.Spend(outstanding)
	}
}

func TestASenderAsksOnceForEachGrantAndAnnouncesNoMoreThanItIsGiven(t *testing.T) {
	var r Room
	total, asked := announceAll(&r, 0)
	if total != FreeAnnouncements || asked != 1 || !r.Asked() {
		t.Fatalf("with no grant it makes %d, and asks %d times", total, asked)
	}
	r.Grant(NeededRoom)
	if r.Asked() || r.Ask(total) {
		t.Fatal("it asks again though it has plenty")
	}
	total, asked = announceAll(&r, total)
	if total != FreeAnnouncements+NeededRoom || asked != 1 {
		t.Errorf("with a grant of %d it makes %d, and asks %d times", NeededRoom, total, asked)
	}
}

func TestTheFreeAnnouncementsSpendNoRoomAndAnAbsurdGrantIsCutDown(t *testing.T) {
	var r Room
	r.Grant(1<<32 - 1)
	if total, _ := announceAll(&r, 0); total != FreeAnnouncements+maxRoom {
		t.Errorf("it makes %d", total)
	}
}

func TestAPoolAtItsLimitHasNoRoomToSpare(t *testing.T) {
	pool := NewPool(64<<20, 2)
	if got := pool.SpareRoom(); got != maxRoom {
		t.Errorf("an empty pool spares %d", got)
	}
	a := pool.Open(first)
	for pool.SpareRoom() > 0 {
		a.Hold(int(pool.SpareRoom()) * Cost(wire.KeysSize(1)))
		a.Review()
	}
	if pool.free < 0 || pool.Held() < 63<<20 {
		t.Errorf("the room runs out with the pool at %+v", pool)
	}
	a.Hold(1 << 20) // the announcements that need no room can overdraw it
	a.Review()
	if got := pool.SpareRoom(); got != 0 {
		t.Errorf("an overdrawn pool spares %d", got)
	}
}

func TestAPeerThatKeepsToItsLimitsIsNeverTakenForABrokenOne(t *testing.T) {
	if most := MaxPool + MaxAnnounced*Cost(wire.KeysSize(1)); most > MaxHeld {
		t.Errorf("it may have %d bytes held, and is given up at %d", most, MaxHeld)
	}
}

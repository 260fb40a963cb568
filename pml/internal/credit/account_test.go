package credit

import (
	"testing"

	"pgregory.net/rapid"
)

// first has the counters wrap at once.
const first = 1<<32 - 2

// A flow is both sides of one peer's credit, and the costs of its messages that are held.
type flow struct {
	Account
	sender Allowance
	queue  []int
}

func newFlow(p *Pool) *flow {
	return &flow{Account: p.Open(first), sender: NewAllowance(first, uint32(p.Floor()))}
}

// send delivers a message that no receive takes.
func (f *flow) send(cost int) {
	f.sender.Spend(cost)
	f.Spend(cost)
	f.Hold(cost)
	f.queue = append(f.queue, cost)
	if f.LowAfter(0) {
		f.Review()
	}
}

// receive frees the oldest message.
func (f *flow) receive() {
	f.Hold(-f.queue[0])
	f.queue = f.queue[1:]
	if f.Unsettled() {
		f.Review()
	}
}

// flood sends until the credit runs out, and loses no grant.
func (f *flow) flood() {
	for cost := Cost(1000); f.sender.Covers(cost); f.sender.Update(f.Granted()) {
		f.send(cost)
	}
}

func (f *flow) receiveAll() {
	for len(f.queue) > 0 {
		f.receive()
	}
}

func TestCreditBoundsWhatIsHeldAndComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]int{16 << 10, 1 << 20, 64 << 20}).Draw(t, "limit")
		pool := NewPool(limit, 3)
		whole := pool.free
		flows := []*flow{newFlow(&pool), newFlow(&pool), newFlow(&pool)}
		for range 100 {
			f := flows[rapid.IntRange(0, len(flows)-1).Draw(t, "peer")]
			cost := Cost(rapid.IntRange(0, min(limit/8, MaxFloor)).Draw(t, "size"))
			switch step := rapid.IntRange(0, 3).Draw(t, "step"); {
			case step == 0:
				f.sender.Update(f.Granted()) // every grant since the last has been lost
			case step == 1 && len(f.queue) > 0:
				f.receive()
			case f.sender.Covers(cost):
				f.send(cost)
			}
			if f.Unspent() < 0 || f.Held()+f.Unspent() > pool.Floor()+f.borrowed || pool.free < 0 || pool.Held() > limit {
				t.Fatalf("account %+v in pool %+v", f.Account, pool)
			}
		}
		for _, f := range flows {
			f.receiveAll()
			if f.Unspent() < pool.Floor()/2 {
				t.Fatalf("a peer of which nothing is held has only %d of credit", f.Unspent())
			}
			f.Close()
		}
		if pool.free != whole || pool.Held() != 0 {
			t.Fatalf("the pool is left with %+v of %d", pool, whole)
		}
	})
}

func TestAnOldGrantTakesNothingBack(t *testing.T) {
	a := NewAllowance(first, 1)
	a.Update(98)
	a.Update(first + 1)
	if !a.Covers(100) || a.Covers(101) {
		t.Errorf("got %+v", a)
	}
}

func TestTheFloorsTakeAtMostHalfOfThePool(t *testing.T) {
	small, large := NewPool(1<<20, 1024), NewPool(1<<30, 2)
	if small.Floor() != 512 || large.Floor() != MaxFloor {
		t.Errorf("the floors are %d and %d", small.Floor(), large.Floor())
	}
}

func TestAPeerThatFloodsIsStoppedAndStarvesNoOther(t *testing.T) {
	const limit = 16 << 20
	pool := NewPool(limit, 2)
	greedy, other := newFlow(&pool), newFlow(&pool)
	other.Review()
	if other.Full() {
		t.Error("a peer that has sent nothing is full")
	}
	greedy.flood()
	if !greedy.Full() || greedy.Held() < limit/3 || greedy.Held() > limit/2 {
		t.Errorf("it is stopped at %d bytes of %d, and Full is %v", greedy.Held(), limit, greedy.Full())
	}
	other.flood()
	if other.Held() < limit/6 || pool.Held() > limit {
		t.Errorf("the other is stopped at %d bytes, with %d in all", other.Held(), pool.Held())
	}
}

func TestABusyPeerIsGrantedMoreEachTimeUpToALimit(t *testing.T) {
	pool := NewPool(1<<30, 2)
	a := pool.Open(first)
	for _, want := range []int{MaxFloor, 2 * MaxFloor, 4 * MaxFloor, 8 * MaxFloor, maxGrant, maxGrant} {
		a.Spend(a.Unspent())
		if !a.Review() || a.Unspent() != want {
			t.Fatalf("it has %d of credit, want %d", a.Unspent(), want)
		}
	}
	a.Spend(EntryCost)
	if a.LowAfter(0) || a.Review() {
		t.Error("one small message is worth a grant")
	}
}

func TestAPeerThatOverdrawsItsCreditIsNoticed(t *testing.T) {
	pool := NewPool(1<<20, 2)
	a := pool.Open(first)
	if a.LowAfter(EntryCost) || !a.LowAfter(pool.Floor()+1) {
		t.Error("the fast path is not told apart from an overdraft")
	}
	a.Spend(pool.Floor() + 1)
	if a.Unspent() != -1 {
		t.Errorf("it has %d of credit, want -1", a.Unspent())
	}
}

func TestAPeerWhoseMessagesHaveBeenReceivedGivesBackWhatItBorrowedForThem(t *testing.T) {
	pool := NewPool(64<<20, 2)
	f := newFlow(&pool)
	f.flood()
	f.receiveAll()
	if f.borrowed > f.Unspent() || f.Unsettled() {
		t.Errorf("it keeps %d bytes of the pool for %d of credit", f.borrowed, f.Unspent())
	}
}

func TestAReplacementPaysForTheMessagesOfItsPreviousIncarnation(t *testing.T) {
	pool := NewPool(16<<20, 2)
	whole := pool.free
	dead := newFlow(&pool)
	dead.flood()
	dead.Close()
	if dead.Unspent() != 0 || pool.Held() != dead.Held() {
		t.Fatalf("the closed account is %+v in pool %+v", dead.Account, pool)
	}
	next := newFlow(&pool)
	next.Inherit(&dead.Account)
	next.queue = dead.queue
	next.receiveAll()
	next.Close()
	if next.Held() != 0 || pool.Held() != 0 || pool.free != whole {
		t.Errorf("the pool is left with %+v of %d", pool, whole)
	}
}

func TestAPeerThatRunsOutWhileItsMessagesAreReceivedGetsMoreWithinThePool(t *testing.T) {
	for held, want := range map[int]int{0: 30 << 20, 8 << 20: maxGrant} {
		pool := NewPool(64<<20, 2)
		a := pool.Open(0)
		a.Hold(held)
		for range 20 {
			a.Spend(a.Unspent())
			if a.target >= maxGrant {
				a.Starved()
			}
			a.Review()
		}
		if got := a.Unspent(); got < want || got > want+3<<20 {
			t.Errorf("with %d bytes held, it has %d of credit; want about %d", held, got, want)
		}
	}
}

func TestASenderAsksOnceAndIsRefusedUntilSomethingIsGranted(t *testing.T) {
	a := NewAllowance(0, 100)
	if !a.Ask() || a.Ask() || a.Refused() {
		t.Fatal("it must ask once, and wait")
	}
	a.Answered()
	if !a.Refused() || a.Update(100) || !a.Refused() || !a.Update(101) || a.Refused() {
		t.Fatal("an answer with no grant must be a refusal, until there is one")
	}
	a.Ask()
	a.Update(102)
	a.Answered()
	if a.Refused() {
		t.Error("a grant that came before the answer does not count")
	}
}

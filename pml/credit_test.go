package pml

import (
	"testing"

	"pgregory.net/rapid"
)

func TestCreditBoundsWhatIsHeldAndComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]int{minUnexpectedLimit, 1 << 20, defaultUnexpectedLimit}).Draw(t, "limit")
		var pool creditPool
		var peers [3]struct {
			account
			sender allowance
			queue  []int
		}
		pool.init(limit, len(peers))
		whole := pool.free
		for i := range peers {
			peers[i].init(firstNumber, &pool)
			peers[i].sender.init(firstNumber, uint32(pool.floor))
		}
		for range 100 {
			p := &peers[rapid.IntRange(0, len(peers)-1).Draw(t, "peer")]
			cost := costOf(rapid.IntRange(0, min(limit/8, maxFloor)).Draw(t, "size"))
			switch step := rapid.IntRange(0, 3).Draw(t, "step"); {
			case step == 0:
				p.sender.update(p.granted) // every grant since the last has been lost
			case step == 1 && len(p.queue) > 0:
				p.hold(&pool, -p.queue[0])
				p.queue = p.queue[1:]
				p.review(&pool)
			case p.sender.covers(cost):
				p.sender.spend(cost)
				p.hold(&pool, cost)
				p.queue = append(p.queue, cost)
				if p.spend(cost) {
					p.review(&pool)
				}
			}
			if p.unspent() < 0 || p.held+p.unspent() > pool.floor+p.borrowed || pool.free < 0 || pool.held > limit {
				t.Fatalf("account %+v in pool %+v", p.account, pool)
			}
		}
		for i := range peers {
			p := &peers[i]
			p.hold(&pool, -p.held)
			p.review(&pool)
			if p.unspent() < pool.floor/2 {
				t.Fatalf("a peer of which nothing is held has only %d of credit", p.unspent())
			}
			p.close(&pool)
		}
		if pool.free != whole || pool.held != 0 {
			t.Fatalf("the pool is left with %+v of %d", pool, whole)
		}
	})
}

func TestAPeerThatKeepsToItsLimitsIsNeverTakenForABrokenOne(t *testing.T) {
	if most := maxUnexpectedLimit + maxAnnounced*costOf(regionSize); most > maxHeld {
		t.Errorf("it may have %d bytes held, and is given up at %d", most, maxHeld)
	}
}

func TestAnOldGrantTakesNothingBack(t *testing.T) {
	var a allowance
	a.init(firstNumber, 1)
	a.update(98)
	a.update(firstNumber + 1)
	if !a.covers(100) || a.covers(101) {
		t.Errorf("got %+v", a)
	}
}

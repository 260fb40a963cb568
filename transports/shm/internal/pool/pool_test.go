package pool

import (
	"math"
	"math/rand/v2"
	"testing"
)

// hoard takes single blocks until it is refused.
func hoard(p *Pool, a *Account) (taken int) {
	for {
		first, ok := p.Find(a, 1)
		if !ok {
			return taken
		}
		p.Lend(a, first, 1, 1)
		taken++
	}
}

func TestStalledReadersLeaveRoomForOthers(t *testing.T) {
	var p Pool
	for i := range 6 {
		if taken := hoard(&p, new(Account)); taken == 0 || taken > Quota {
			t.Fatalf("reader %d took %d blocks", i, taken)
		}
	}
	if _, ok := p.Find(new(Account), 2); !ok {
		t.Error("six stalled readers left no room for a seventh")
	}
}

func TestNoBlockIsLentTwiceOrLost(t *testing.T) {
	type debt struct {
		account int
		until   uint64
	}
	var (
		p        Pool
		accounts [7]Account
		debts    [Blocks]debt
	)
	random := rand.New(rand.NewPCG(1, 2))
	for now := uint64(1); now < 50000; now++ {
		i, n := random.IntN(len(accounts)), 1+random.IntN(2)
		if first, ok := p.Find(&accounts[i], n); ok {
			for b := first; b < first+n; b++ {
				if debts[b].until != 0 {
					t.Fatalf("step %d: block %d is lent twice", now, b)
				}
				debts[b] = debt{i, now}
			}
			p.Lend(&accounts[i], first, n, now)
			continue
		}
		position := now - min(now, random.Uint64N(40))
		p.Reclaim(&accounts[i], position)
		for b, d := range debts {
			if d.account == i && d.until <= position {
				debts[b] = debt{}
			}
		}
	}
	for i := range accounts {
		p.Reclaim(&accounts[i], math.MaxUint64)
	}
	if p.taken != 0 {
		t.Errorf("blocks %#x were lost", p.taken)
	}
}

package ckpt_test

import (
	"math"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// relay is one run of a program that passes a message round a ring and saves. So the next
// run finds the message in its checkpoint. It takes it into protected memory, by a receive
// that it posts before Restore. around makes the calls that a death may interrupt.
func (r *mortal) relay(run int, around func(name string, call func())) {
	var (
		m    *ckpt.Manager
		runs int
		mail [1]int
		ring *mpi.Comm
	)
	around("Open", func() { m = r.open(&runs, &mail, &ring) })
	post := mpi.Irecv(r.World, mail[:], mpi.AnySource, 0)
	around("Restore", func() { equal("restored", run > 0, get(m.Restore(r.ctx))) })
	if runs == run {
		if run == 0 {
			post.Cancel()
			ring = get(r.World.Dup(r.ctx))
		}
		_, _ = post.Wait(r.ctx)
		equal("the saved message", run, mail[0])
		runs++
		must(ring.Barrier(r.ctx), mpi.Bsend(r.ctx, r.World, []int{runs}, r.next, 0), m.Save(r.ctx), m.Wait(r.ctx))
		post = mpi.Irecv(r.World, mail[:], mpi.AnySource, 0)
	}
	around("Close", func() { must(m.Close(r.ctx)) })
	get(post.Wait(r.ctx))
	equal("the new message", runs, mail[0])
	equal("the newest durable checkpoint", uint64(runs), get(store.Archive{Dir: r.config().Dir}.List(r.ctx))[0].ID)
}

func (r *mortal) firstRelay() { r.relay(0, func(_ string, call func()) { call() }) }

// secondRelay dies at some moment of a fatal call, unless that ends first.
func (r *mortal) secondRelay(fatal func(call string) bool) {
	if !r.first() {
		r.unlock()
	}
	r.relay(1, func(name string, call func()) {
		if fatal(name) {
			r.Kill(1+r.luck.IntN(16<<r.luck.IntN(5)), sim.WithProof)
		}
		call()
		r.Kill(math.MaxInt32, sim.WithProof)
	})
}

func TestDeathInsideOpenRestoreOrCloseIsReplayed(t *testing.T) {
	const ranks = 3
	for _, fatal := range []string{"Open", "Restore", "Close"} {
		for name, deaths := range map[string]uint32{"once": 1, "three times": 3} {
			t.Run(fatal+" "+name, func(t *testing.T) {
				ordeal{Config: sim.Config{Ranks: ranks}, seeds: 10, earlierRanks: ranks, earlier: (*mortal).firstRelay}.run(t, func(r *mortal) {
					r.secondRelay(func(call string) bool {
						return call == fatal && r.me == int(r.seed/3%ranks) && r.Incarnation() < deaths
					})
				})
			})
		}
	}
}

// Whether or not it is replayed, the job may neither hang nor go wrong.
func TestSeveralRanksDieInsideOpenRestoreAndClose(t *testing.T) {
	ordeal{
		Config: sim.Config{Ranks: 4}, seeds: 20, earlierRanks: 4, earlier: (*mortal).firstRelay,
		excuses: recordsLost + "|" + unwitnessed + "|" + serverDied,
	}.run(t, func(r *mortal) {
		r.secondRelay(func(string) bool { return r.Incarnation() < 2 && r.luck.IntN(5) == 0 })
	})
}

// A failure that no death has caused is not tried again, and the job goes on.
func TestRestoreThatDoesNotFitFailsOnEveryRankUnderReplay(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 3}, earlierRanks: 3, earlier: (*mortal).firstRelay}.run(t, func(r *mortal) {
		m := r.open(new(int))
		_, err := m.Restore(r.ctx)
		fails(err, ckpt.ErrMismatch)
		must(m.Close(r.ctx))
	})
}

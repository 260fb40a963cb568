package ckpt_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// A gossip is one rank of a program in which everything that timing decides changes
// all that the rank sends afterwards. So a replacement that takes any other turn than
// its first incarnation did is found out: the sums of what was sent and received differ.
type gossip struct {
	*sim.Rank
	ctx      context.Context
	seed     uint64
	me, size int
	// dup is made at the start and is not protected. half is made later and is.
	dup, half *mpi.Comm
	books     books
	stepped   func(step int)
}

type books struct {
	Step                 int
	Mood, Sent, Received uint64
}

const (
	gossipSteps = 24
	carryTag    = 1 << 20
	longest     = 3000
)

func (g *gossip) feel(what ...int) {
	for _, n := range what {
		g.books.Mood = (g.books.Mood ^ uint64(n) + 1) * 0x9e3779b97f4a7c15
	}
}

func (g *gossip) say() []uint64 {
	g.feel(0)
	words := make([]uint64, []int{1, 2, 40, 300, longest}[g.books.Mood>>32%5])
	for i := range words {
		words[i] = g.books.Mood + uint64(i)
		g.books.Sent += words[i] * words[i]
	}
	return words
}

func (g *gossip) hear(words []uint64, s mpi.Status) {
	for _, w := range words[:s.Count] {
		g.books.Received += w * w
	}
	g.feel(s.Source, s.Count, int(words[0]))
}

func (g *gossip) dawdle() { g.Sleep(time.Duration(g.Rand.IntN(400)) * time.Microsecond) }

// run is the whole program. It saves at the top of its loop or at the bottom.
func (g *gossip) run(cfg ckpt.Config) {
	g.dup = get(g.World.Dup(g.ctx))
	g.exchange(0, g.byWildcard)
	m := get(ckpt.Open(g.ctx, g.World, cfg))
	must(m.Protect("books", &g.books), m.Protect("half", &g.half))
	g.exchange(1, g.byTests)
	get(m.Restore(g.ctx))
	saveIfDue := func() {
		save, _, err := m.Due(g.ctx)
		must(err)
		if save {
			must(m.Save(g.ctx))
		}
	}
	for atTop := g.seed%2 == 0; g.books.Step < gossipSteps; {
		// One message of each step is in flight until the next, and so at a save.
		carried := make([]uint64, longest)
		var carry mpi.Request
		if g.books.Step > 0 {
			carry = mpi.Irecv(g.World, carried, mpi.AnySource, carryTag+g.books.Step)
		}
		if atTop {
			saveIfDue()
		}
		if s := get(carry.Wait(g.ctx)); g.books.Step > 0 {
			g.hear(carried, s)
		}
		g.stepped(g.books.Step)
		g.step(rand.New(rand.NewPCG(g.seed, uint64(g.books.Step))))
		g.books.Step++
		if g.books.Step < gossipSteps {
			must(mpi.Bsend(g.ctx, g.World, g.say(), (g.me+g.books.Step)%g.size, carryTag+g.books.Step))
		}
		if !atTop {
			saveIfDue()
		}
	}
	must(m.Close(g.ctx))
	balance := []uint64{g.books.Sent - g.books.Received}
	must(mpi.Allreduce(g.ctx, g.World, balance, balance, mpi.Sum))
	equal("what was sent less what was received", 0, balance[0])
}

func (g *gossip) step(plan *rand.Rand) {
	g.dawdle()
	receivers := []func(tag int){g.byWildcard, g.byWaitAny, g.byTests, g.byIprobe, g.byTimeouts, g.byCancelling, g.byCompletions}
	switch choice := plan.IntN(len(receivers) + 3); {
	case choice < len(receivers):
		g.exchange(2+g.books.Step, receivers[choice])
	case g.half == nil:
		g.half = get(g.World.Split(g.ctx, g.me%2, 0))
	case choice == len(receivers):
		moods := []uint64{g.books.Mood}
		must(mpi.Allreduce(g.ctx, g.half, moods, moods, mpi.Sum))
		g.feel(int(moods[0]))
	default:
		moods := []uint64{g.books.Mood}
		g.poll(mpi.Iallreduce(g.dup, moods, moods, mpi.BitXor))
		g.feel(int(moods[0]))
	}
}

// exchange sends a message to every rank, and has receive take one from each.
func (g *gossip) exchange(tag int, receive func(tag int)) {
	var sends []mpi.Request
	for to := range g.size {
		g.dawdle()
		if g.books.Mood>>40%4 == 0 {
			sends = append(sends, mpi.Issend(g.World, g.say(), to, tag))
		} else {
			sends = append(sends, mpi.Isend(g.World, g.say(), to, tag))
		}
	}
	receive(tag)
	g.poll(sends[0])
	must(mpi.WaitAll(g.ctx, sends...))
}

func (g *gossip) poll(r mpi.Request) mpi.Status {
	for tries := 0; ; tries++ {
		if s, done, err := r.Test(); done {
			must(err)
			g.feel(tries)
			return s
		}
		g.Sleep(time.Duration(min(tries, 100)) * 100 * time.Microsecond)
	}
}

func (g *gossip) post(tag int, wild bool) (requests []mpi.Request, buffers [][]uint64) {
	for from := range g.size {
		if wild {
			from = mpi.AnySource
		}
		buf := make([]uint64, longest)
		requests, buffers = append(requests, mpi.Irecv(g.World, buf, from, tag)), append(buffers, buf)
	}
	return requests, buffers
}

func (g *gossip) byWildcard(tag int) {
	for range g.size {
		words, s, err := mpi.RecvSlice[uint64](g.ctx, g.World, mpi.AnySource, tag)
		must(err)
		g.hear(words, s)
	}
}

func (g *gossip) byWaitAny(tag int) {
	requests, buffers := g.post(tag, tag%2 == 0)
	for range g.size {
		i, s, err := mpi.WaitAny(g.ctx, requests...)
		must(err)
		g.feel(i)
		g.hear(buffers[i], s)
	}
}

func (g *gossip) byTests(tag int) {
	requests, buffers := g.post(tag, true)
	for i, r := range requests {
		g.hear(buffers[i], g.poll(r))
	}
}

func (g *gossip) byIprobe(tag int) {
	buf := make([]uint64, longest)
	for left, tries := g.size, 0; left > 0; tries++ {
		s, found, err := mpi.Iprobe[uint64](g.World, mpi.AnySource, tag)
		must(err)
		if found {
			g.feel(tries)
			g.hear(buf, get(mpi.Recv(g.ctx, g.World, buf, s.Source, tag)))
			left--
		}
		g.Sleep(time.Duration(min(tries, 100)) * 100 * time.Microsecond)
	}
}

// hurried runs f under a context that ends soon, but later with each try.
func (g *gossip) hurried(try int, f func(context.Context)) {
	ctx, cancel := g.WithTimeout(g.ctx, time.Duration(1+min(try, 100))*200*time.Microsecond)
	defer cancel()
	f(ctx)
}

func (g *gossip) byTimeouts(tag int) {
	buf := make([]uint64, longest)
	for left, tries := g.size, 0; left > 0; tries++ {
		g.hurried(tries, func(ctx context.Context) {
			g.dawdle()
			late := mpi.Send(ctx, g.World, buf, mpi.ProcNull, tag)
			g.feel(len(fmt.Sprint(late)))
			if s, err := mpi.Recv(ctx, g.World, buf, mpi.AnySource, tag); !errors.Is(err, context.DeadlineExceeded) {
				must(err)
				g.hear(buf, s)
				left--
			}
		})
	}
}

func (g *gossip) byCancelling(tag int) {
	buf := make([]uint64, longest)
	for from, tries := 0, 0; from < g.size; tries++ {
		r := mpi.Irecv(g.World, buf, from, tag)
		g.Sleep(time.Duration(min(tries, 100)) * 100 * time.Microsecond)
		r.Cancel()
		if s, err := r.Wait(g.ctx); !errors.Is(err, mpi.ErrCancelled) {
			must(err)
			g.feel(tries)
			g.hear(buf, s)
			from++
		}
	}
}

func (g *gossip) byCompletions(tag int) {
	requests, buffers := g.post(tag, false)
	var late []int
	g.hurried(2, func(ctx context.Context) {
		for c := range mpi.Completions(ctx, requests...) {
			if errors.Is(c.Err, context.DeadlineExceeded) {
				late = append(late, c.Index)
				continue
			}
			must(c.Err)
			g.hear(buffers[c.Index], c.Status)
		}
	})
	for _, from := range late {
		g.feel(from)
		g.hear(buffers[from], get(mpi.Recv(g.ctx, g.World, buffers[from], from, tag)))
	}
}

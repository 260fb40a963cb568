package stack

import (
	"runtime/debug"
	"sync"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/mpi"
)

func scavengerCases() []Case {
	return []Case{
		{"scavenger", "A message is never stale, though Go returns pages near its buffer to the system and uses them again.", remoteMemory, outlastsScavenger},
	}
}

// outlastsScavenger catches a module that keeps a mapping or a registration of
// pages which the sender has since given back. In each round some buffers are
// read while their neighbours are being returned, and the next round's buffers
// take the places of both.
func outlastsScavenger(p *player) {
	const rounds, buffers = 6, 16
	size := func(i int) int { return max(p.job.limits().pipeline, 64<<10) + 1 + i%3*8192 }
	switch p.role {
	case receiver:
		for tag := range rounds * buffers {
			p.recv(sender, tag, size(tag))
		}
	case sender:
		for round := range rounds {
			var kept, neighbours [buffers][]byte
			for i := range buffers {
				tag := round*buffers + i
				kept[i], neighbours[i] = check.Pattern(tag, size(tag)), check.Poisoned(size(tag+round))
			}
			whileScavenging(func() {
				for i, buf := range kept {
					neighbours[i] = nil
					p.must(mpi.Send(p.ctx, p.comm, buf, p.rank(receiver), round*buffers+i))
				}
			})
		}
	}
}

func whileScavenging(f func()) {
	var (
		over      atomic.Bool
		scavenger sync.WaitGroup
	)
	scavenger.Go(func() {
		for last := false; !last; debug.FreeOSMemory() {
			last = over.Load()
		}
	})
	defer scavenger.Wait()
	defer over.Store(true)
	f()
}

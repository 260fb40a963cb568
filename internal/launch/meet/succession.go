package meet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

const (
	// callsAtOnce is how many of the launchers before it one calls at a time.
	callsAtOnce = 8
	// summonEvery is the pause between two calls at the root's first address.
	summonEvery = time.Second
)

// Regroup is for a launcher that has lost its root. It joins the first of the launchers before it
// that lives, or the root that that one has found. It returns nil if none of them answers: this
// launcher is then to be the root, if enough of the others come.
func (d *Door) Regroup(ctx context.Context, before []protocol.Launcher, join protocol.Join) (*Way, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		alive := d.firstAlive(ctx, before)
		if len(alive) == 0 {
			return nil, context.Cause(ctx)
		}
		// One at a time, since each Join is a vote.
		for _, l := range alive {
			if c, _ := d.reach(ctx, l); c != nil {
				if way, _ := d.join(ctx, c, join); way != nil {
					return way, nil
				}
			}
		}
		if !sleep(ctx, pause) {
			return nil, context.Cause(ctx)
		}
	}
}

// firstAlive returns a few of the launchers, among them the first that answers.
func (d *Door) firstAlive(ctx context.Context, launchers []protocol.Launcher) (alive []protocol.Launcher) {
	// A whole rack may have gone, so the search widens.
	for n := callsAtOnce; len(launchers) > 0 && len(alive) == 0; n *= 4 {
		some := launchers[:min(n, len(launchers))]
		fates := make([]Fate, len(some))
		var calling sync.WaitGroup
		for i, l := range some {
			calling.Go(func() { fates[i] = d.Probe(ctx, l) })
		}
		calling.Wait()
		for i, l := range some {
			if fates[i] == Alive && len(alive) < callsAtOnce {
				alive = append(alive, l)
			}
		}
		launchers = launchers[len(some):]
	}
	return alive
}

// Summon is for a root that has succeeded another. Until ctx ends, it calls the address that the
// user gave. A launcher that has been started again there takes itself for the root of a new job,
// and the others that are started again go to it.
func (d *Door) Summon(ctx context.Context, root []string) {
	for ok := true; ok; ok = sleep(ctx, summonEvery) {
		d.mu.Lock()
		held := d.atRoot || slices.ContainsFunc(slices.Collect(maps.Values(d.guests)), func(g *guest) bool { return g.atRoot })
		d.mu.Unlock()
		if held {
			continue
		}
		if c, _ := d.dialAny(ctx, root); c != nil {
			_, _, _ = c.ask(ctx, protocol.Summon{Addresses: d.Addresses()}) // it is called again
		}
	}
}

package status

import (
	"slices"
	"time"
)

// settling is how long a wait must have lasted, when the ranks were asked, to count.
// The ranks answer at different moments, and a younger wait may only be for a message
// that is on its way.
const settling = 250 * time.Millisecond

// Conclude fills in what follows from the ranks' dumps.
func (r *Report) Conclude() {
	awaited := make([][]int, len(r.Ranks))
	waiting, busy := false, false
	for i, rank := range r.Ranks {
		waits := rank.waits()
		for _, e := range waits {
			if peer := e.WorldRank; peer != nil && *peer >= 0 && *peer < len(r.Ranks) {
				awaited[i] = append(awaited[i], *peer)
			}
		}
		waiting = waiting || waits != nil
		busy = busy || waits == nil && rank.State != Left && rank.State != Exited
	}
	r.Cycles, r.AllWaiting = cycles(awaited), waiting && !busy
}

// waits returns the operations in which a rank's program sleeps until a peer's makes a call.
func (r Rank) waits() (waits []Entry) {
	if r.Dump == nil {
		return nil
	}
	for _, e := range r.Pending {
		if e.Unmatched && !e.Internal && e.Waited >= (settling+r.Delay).Seconds() {
			waits = append(waits, e)
		}
	}
	return waits
}

// cycles returns cycles of a graph that share no node, each from its lowest. It finds
// at least one if there is any.
func cycles(edges [][]int) [][]int {
	const (
		unseen = iota
		onPath
		done
	)
	var (
		found = [][]int{}
		marks = make([]uint8, len(edges))
		taken = make([]bool, len(edges))
		path  []int
		visit func(node int)
	)
	visit = func(node int) {
		marks[node], path = onPath, append(path, node)
		for _, next := range edges[node] {
			if marks[next] == unseen {
				visit(next)
			} else if marks[next] == onPath && !taken[node] {
				cycle := path[slices.Index(path, next):]
				if slices.ContainsFunc(cycle, func(n int) bool { return taken[n] }) {
					continue
				}
				for _, n := range cycle {
					taken[n] = true
				}
				lowest := slices.Index(cycle, slices.Min(cycle))
				found = append(found, slices.Concat(cycle[lowest:], cycle[:lowest]))
			}
		}
		marks[node], path = done, path[:len(path)-1]
	}
	for node := range edges {
		if marks[node] == unseen {
			visit(node)
		}
	}
	return found
}

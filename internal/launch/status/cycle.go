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
	waits := make([][]Wait, len(r.Ranks))
	waiting, busy := false, false
	for i, rank := range r.Ranks {
		waits[i] = rank.waits()
		waiting = waiting || waits[i] != nil
		busy = busy || waits[i] == nil && !rank.gone()
	}
	r.AllWaiting = waiting && !busy
	r.Cycles = cycles(r.holdUps(waits))
}

func (r Rank) gone() bool { return r.State == Left || r.State == Exited }

// waits returns the waits of a rank's program that have lasted, and need a peer's call.
func (r Rank) waits() []Wait {
	if r.Dump == nil {
		return nil
	}
	all := r.Waits
	if all == nil {
		all = waitsAmong(r.Pending)
	}
	live := func(w Wait) bool {
		young := w.Waited < (settling + r.Delay).Seconds()
		moving := w.Moving && (w.Any || len(w.Peers) == 0)
		working := w.Polling && r.Active > 0 && w.Waited >= r.Active.Seconds()
		return young || moving || working
	}
	// A rank's tests and selects may all belong to one loop.
	loopLives := slices.ContainsFunc(all, func(w Wait) bool { return w.Polling && live(w) })
	var waits []Wait
	for _, w := range all {
		if !live(w) && (!w.Polling || !loopLives) {
			waits = append(waits, w)
		}
	}
	return waits
}

// waitsAmong stands in for the waits of a program whose release reports none.
func waitsAmong(pending []Entry) (waits []Wait) {
	for _, e := range pending {
		if !e.Unmatched || e.Internal {
			continue
		}
		w := Wait{Waited: e.Waited, Open: e.WorldRank == nil}
		if !w.Open {
			w.Peers = []int{*e.WorldRank}
		}
		waits = append(waits, w)
	}
	return waits
}

// holdUps returns for each rank those that hold it up for good. It begins by taking every
// rank that waits to be held, and frees those whose waits a free rank could end.
func (r *Report) holdUps(waits [][]Wait) [][]int {
	held := make([]bool, len(waits))
	waitedOnBy := make([][]int, len(waits))
	var doubtful []int
	for rank := range waits {
		held[rank] = waits[rank] != nil || r.Ranks[rank].gone()
		for _, w := range waits[rank] {
			doubtful = append(doubtful, rank)
			for _, peer := range w.Peers {
				if peer >= 0 && peer < len(waits) {
					waitedOnBy[peer] = append(waitedOnBy[peer], rank)
				}
			}
		}
	}
	edges := make([][]int, len(waits))
	for ; len(doubtful) > 0; doubtful = doubtful[1:] {
		rank := doubtful[0]
		if !held[rank] {
			continue
		}
		edges[rank], held[rank] = r.holders(waits[rank], held)
		if !held[rank] {
			doubtful = append(doubtful, waitedOnBy[rank]...)
		}
	}
	return edges
}

// holders reports whether one of a rank's waits cannot end while the held ranks are, and
// returns the ranks that such waits are for. Its tests and selects count as one wait for any.
func (r *Report) holders(waits []Wait, held []bool) (ranks []int, stuck bool) {
	var polled []int
	polls, pollsStuck := false, true
	for _, w := range waits {
		peers := slices.DeleteFunc(slices.Clone(w.Peers), func(peer int) bool { return peer < 0 || peer >= len(held) || !held[peer] })
		waitStuck := len(peers) > 0 || r.AllWaiting
		if w.Any {
			waitStuck = len(peers) == len(w.Peers) && !w.Open || r.AllWaiting
		}
		if w.Polling {
			polled, polls, pollsStuck = append(polled, peers...), true, pollsStuck && waitStuck
		} else if waitStuck {
			ranks, stuck = append(ranks, peers...), true
		}
	}
	if polls && pollsStuck {
		return append(ranks, polled...), true
	}
	return ranks, stuck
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

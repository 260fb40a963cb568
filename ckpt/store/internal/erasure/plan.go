package erasure

import (
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// Plan deals ranks into sets of at most setSize, so that no set has two members
// in one failure domain, and each outlives so many losses. domains names each
// rank's domain, and there must be more of them than losses. With mirror a stripe
// has one data block, so its parity is a copy.
//
// Where one domain holds too many of the ranks for that, the sets that come out
// too small borrow helpers, which hold parity and give no data.
func Plan(domains []string, setSize, losses int, mirror bool) []format.Set {
	if losses == 0 {
		return nil
	}
	var (
		groups [][]int // the ranks of each domain
		number = make(map[string]int)
		count  = (len(domains) + setSize - 1) / setSize
	)
	for rank, name := range domains {
		if _, ok := number[name]; !ok {
			number[name], groups = len(groups), append(groups, nil)
		}
		groups[number[name]] = append(groups[number[name]], rank)
		count = max(count, len(groups[number[name]]))
	}
	// Ranks of one domain come in a row, and no more of them than there are sets.
	sets := make([]format.Set, count)
	for i, rank := range slices.Concat(groups...) {
		sets[i%count].Members = append(sets[i%count].Members, format.Member{Rank: rank})
	}
	helper := 0 // goes round the ranks, to spread the load
	for i := range sets {
		s := &sets[i]
		for ; len(s.Members) <= losses; helper = (helper + 1) % len(domains) {
			if !slices.ContainsFunc(s.Members, func(m format.Member) bool { return domains[m.Rank] == domains[helper] }) {
				s.Members = append(s.Members, format.Member{Rank: helper, Helper: true})
			}
		}
		s.Data, s.Parity = len(s.Members)-losses, losses
		if mirror {
			s.Data = 1
		}
	}
	return sets
}

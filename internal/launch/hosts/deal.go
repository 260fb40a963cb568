package hosts

import (
	"errors"
	"fmt"
)

// Deal returns how many ranks each host gets, which may be none. The hosts with slots fill
// in order. The others share what is left evenly, and the first of them take the remainder.
func Deal(hosts []Host, ranks int) (shares []int, err error) {
	if len(hosts) == 0 {
		return nil, errors.New("no host is named")
	}
	if ranks < 1 {
		return nil, fmt.Errorf("a job needs at least 1 rank, not %d", ranks)
	}
	shares = make([]int, len(hosts))
	left := ranks
	var uncounted []int
	for i, h := range hosts {
		if h.Slots <= 0 {
			uncounted = append(uncounted, i)
			continue
		}
		shares[i] = min(h.Slots, left)
		left -= shares[i]
	}
	if left > 0 && len(uncounted) == 0 {
		return nil, fmt.Errorf("%d ranks are more than the hosts' slots, which add up to %d: ask for fewer ranks, or add hosts or slots", ranks, ranks-left)
	}
	for turn, i := range uncounted {
		shares[i] = left / len(uncounted)
		if turn < left%len(uncounted) {
			shares[i]++
		}
	}
	return shares, nil
}

package root

import (
	"cmp"
	"math"
	"slices"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// A verdict decides why a run failed. Whichever of impose and suspect is called
// first decides.
//
// The first failure that the root hears of need not be the first: a rank's peers
// notice its death, and can fail because of it, before the kernel reports it. So
// the first failure only fixes who the suspects are, and the verdict waits until
// they have all ended.
type verdict struct {
	imposed *protocol.Failure
	// The suspects are first, then those of each machine that were on their way out, the
	// earliest first, and then the rank that was seen to fail.
	first     []*rank
	departing [][]*rank
	seen      *rank
	lost      []*rank // those whose deaths the job outlived
}

func (v *verdict) open() bool { return v.imposed == nil && v.seen == nil }

// impose gives a failure that needs no inquiry.
func (v *verdict) impose(f *protocol.Failure) {
	if v.open() {
		v.imposed = f
	}
}

// suspect blames a rank that was seen to fail, unless another turns out to have failed before it.
func (v *verdict) suspect(first []*rank, seen *rank) {
	if v.open() {
		v.first, v.seen = first, seen
	}
}

// add adds the suspects of one machine.
func (v *verdict) add(ranks []*rank) { v.departing = append(v.departing, ranks) }

func (v *verdict) outlive(r *rank) { v.lost = append(v.lost, r) }

// blames reports whether the verdict, as it stands, is against one of the ranks.
func (v *verdict) blames(ranks []*rank) bool {
	f := v.result(-1)
	return slices.ContainsFunc(ranks, func(r *rank) bool { return r.failure == f })
}

// result returns why a run of so many ranks failed, or nil.
func (v *verdict) result(ranks int) *protocol.Failure {
	if v.imposed != nil {
		return v.imposed
	}
	if v.seen == nil {
		// A job outlives deaths, but an error that the program has returned is its own word.
		switch i := slices.IndexFunc(v.lost, func(r *rank) bool { return r.erred }); {
		case len(v.lost) == ranks:
			return v.lost[0].failure
		case i >= 0:
			return v.lost[i].failure
		}
		return nil
	}
	// Between machines, all that is known is of which the root heard first. A rank that aborts
	// waits for an answer, so it has made no other fail.
	went := func(ranks []*rank) int {
		first := math.MaxInt
		for _, r := range ranks {
			if r.went != 0 && r.failure != nil {
				first = min(first, r.went)
			}
		}
		return first
	}
	slices.SortStableFunc(v.departing, func(a, b []*rank) int { return cmp.Compare(went(a), went(b)) })
	suspects := slices.Concat(v.first, slices.Concat(v.departing...), []*rank{v.seen})
	i := slices.IndexFunc(suspects, func(r *rank) bool { return r.struck })
	if i < 0 {
		i = slices.IndexFunc(suspects, func(r *rank) bool { return r.failure != nil })
	}
	return suspects[i].failure
}

package bootstrap

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func inProcess(t *testing.T, n int) []Bootstrap {
	t.Helper()
	ranks, err := InProcess(n)
	if err != nil {
		t.Fatal(err)
	}
	return ranks
}

func fencedRanks(t *testing.T, n int) []Bootstrap {
	t.Helper()
	ranks := inProcess(t, n)
	if err := errors.Join(each(n, func(rank int) error { return exchange(t.Context(), ranks[rank]) })...); err != nil {
		t.Fatal(err)
	}
	return ranks
}

func TestWatchGivesEveryNoticeUntilClose(t *testing.T) {
	ranks := fencedRanks(t, 4)
	var got []Notice
	_ = ranks[1].Close(t.Context())
	ranks[0].(Watcher).Watch(func(n Notice) { got = append(got, n) })
	_ = ranks[2].Abort(3, "bad\ninput")
	_ = ranks[2].Close(t.Context())
	_ = ranks[0].Close(t.Context())
	_ = ranks[3].Close(t.Context())
	want := []Notice{{Kind: Left, Rank: 1}, {Kind: Died, Rank: 2, Reason: "aborted with code 3: bad input"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAWatcherMayAbortAndAllSeeOneOrder(t *testing.T) {
	ranks := fencedRanks(t, 3)
	var got []int
	ranks[1].(Watcher).Watch(func(Notice) { _ = ranks[1].Abort(1, "") })
	ranks[2].(Watcher).Watch(func(n Notice) { got = append(got, n.Rank) })
	_ = ranks[0].Abort(1, "")
	if diff := cmp.Diff([]int{0, 1}, got); diff != "" {
		t.Error(diff)
	}
}

func TestARankThatGoesFailsTheFence(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, goes := range map[string]func(Bootstrap) error{
		"rank 2 aborted with code 9: why": func(b Bootstrap) error { return b.Abort(9, "why") },
		"rank 2 left before":              func(b Bootstrap) error { return b.Close(t.Context()) },
		"rank 2 stopped waiting":          func(b Bootstrap) error { return exchange(ended, b) },
	} {
		ranks := inProcess(t, 4)
		errs := each(3, func(rank int) error {
			if rank == 2 {
				return goes(ranks[2])
			}
			return exchange(t.Context(), ranks[rank])
		})
		for _, err := range []error{errs[0], errs[1], exchange(t.Context(), ranks[3])} {
			wantError(t, err, want)
		}
	}
}

package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/pml"
)

func receive(source int) pml.Pending {
	return pml.Pending{Op: "receive", Comm: "world", Peer: source, WorldRank: source, Tag: 7, Waited: time.Second, Unmatched: true}
}

// answering returns a rank of a release that reports no waits.
func answering(t *testing.T, pending ...pml.Pending) Rank {
	t.Helper()
	d, err := Decode(Encode(pml.Snapshot{Pending: pending, Stats: pml.Stats{PendingOperations: len(pending)}}, "a"))
	if err != nil {
		t.Fatal(err)
	}
	d.Waits = nil
	return Rank{State: Answered, Dump: d}
}

func reportOf(ranks ...Rank) Report {
	for i := range ranks {
		ranks[i].Rank = i
	}
	r := Report{PID: 9, Program: "solver", Running: 1.5, Ranks: ranks}
	r.Conclude()
	return r
}

func TestOnlyWaitsThatLastAndNeedAPeersCallMakeACycle(t *testing.T) {
	for name, c := range map[string]struct {
		change     func(*pml.Pending, *time.Duration)
		cycles     string
		allWaiting bool
	}{
		"as it is":     {func(*pml.Pending, *time.Duration) {}, "[[0 1]]", true},
		"for itself":   {func(p *pml.Pending, _ *time.Duration) { p.WorldRank = 1 }, "[[1]]", true},
		"for any rank": {func(p *pml.Pending, _ *time.Duration) { p.WorldRank = pml.AnySource }, "[]", true},
		"for no rank":  {func(p *pml.Pending, _ *time.Duration) { p.WorldRank = 99 }, "[]", true},
		"young":        {func(p *pml.Pending, _ *time.Duration) { p.Waited = time.Millisecond }, "[]", false},
		"told late":    {func(_ *pml.Pending, delay *time.Duration) { *delay = time.Second }, "[]", false},
		"matched":      {func(p *pml.Pending, _ *time.Duration) { p.Unmatched = false }, "[]", false},
		"internal":     {func(p *pml.Pending, _ *time.Duration) { p.Internal = true }, "[]", false},
	} {
		p, delay := receive(0), time.Duration(0)
		c.change(&p, &delay)
		second := answering(t, p)
		second.Delay = delay
		r := reportOf(answering(t, receive(1)), second, Rank{State: Exited})
		if fmt.Sprint(r.Cycles) != c.cycles || r.AllWaiting != c.allWaiting {
			t.Errorf("%s: got %v and %v", name, r.Cycles, r.AllWaiting)
		}
	}
}

func TestCyclesShareNoRankAndLeaveOutThoseThatWaitOnThem(t *testing.T) {
	edges := [][]int{0: {3}, 1: {2}, 2: {3, 1}, 3: {1}, 4: {5, 0}, 5: {4}, 6: {0, 4}}
	if diff := cmp.Diff([][]int{{1, 2, 3}, {4, 5}}, cycles(edges)); diff != "" {
		t.Error(diff)
	}
}

func TestTheTextGathersRanksThatAreAlike(t *testing.T) {
	gone := Rank{State: Exited, Detail: "has exited"}
	silent := Rank{PID: 12, Incarnation: 1, State: Silent, Detail: "did not answer"}
	const want = `job 9: solver, size 5, running for 1.5s
rank 0 (node a): 1 pending, 0 unexpected
  pending: receive from rank 0, tag 7, 0 bytes, on world, for 1s
ranks 1-2: each has exited
rank 3 (pid 12, incarnation 1): did not answer
rank 4 (pid 12, incarnation 1): did not answer
cycle: each of these ranks waits for the next: 0 -> 0
`
	if diff := cmp.Diff(want, reportOf(answering(t, receive(0)), gone, gone, silent, silent).String()); diff != "" {
		t.Error(diff)
	}

	ring := make([]Rank, 100)
	for i := range ring {
		ring[i] = answering(t, receive((i+1)%len(ring)))
	}
	if text := reportOf(ring...).String(); !strings.HasSuffix(text, "15 -> (84 more) -> 0\nevery rank that is still in the job is waiting\n") {
		t.Errorf("got %s", text)
	}
}

func TestAnAnswerFitsOneMessage(t *testing.T) {
	for length, listed := range map[int]bool{4 << 10: true, 1 << 20: false} {
		p := receive(1)
		p.Comm = strings.Repeat("c", length)
		s := pml.Snapshot{Pending: []pml.Pending{p, p, p, p, p, p, p, p, p}, Stats: pml.Stats{PendingOperations: 9}}
		answer := Encode(s, p.Comm)
		if d, err := Decode(answer); err != nil || len(answer) > control.MaxBody || d.PendingCount != 9 || len(d.Pending) > 0 != listed {
			t.Errorf("names of %d bytes give %d: %v", length, len(answer), err)
		}
	}
	if _, err := Decode([]byte("{")); err == nil {
		t.Error("half an answer was taken")
	}
}

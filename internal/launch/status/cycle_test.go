package status

import (
	"fmt"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/pml"
)

func waiting(t *testing.T, waits ...pml.Wait) Rank {
	t.Helper()
	for i := range waits {
		waits[i].Waited += time.Minute
	}
	d, err := Decode(Encode(pml.Snapshot{Waits: waits}, "a"))
	if err != nil {
		t.Fatal(err)
	}
	return Rank{State: Answered, Dump: d}
}

func TestAWaitForAnyIsInACycleOnlyIfAllItsPeersAreHeld(t *testing.T) {
	on := func(peers ...int) Rank { return waiting(t, pml.Wait{Peers: peers}) }
	polls := func(peer int) pml.Wait { return pml.Wait{Peers: []int{peer}, Any: true, Polling: true} }
	young := polls(2)
	young.Waited = -time.Minute
	either, free := waiting(t, pml.Wait{Peers: []int{1, 2}, Any: true}), waiting(t)
	working := waiting(t, polls(1))
	working.Active = time.Second

	// Rank 1 waits for rank 0.
	for name, c := range map[string]struct {
		first      Rank
		rest       []Rank
		cycles     string
		allWaiting bool
	}{
		"any, and one is free":              {either, []Rank{free}, "[]", false},
		"any, and one waits for a free one": {either, []Rank{on(3), on(4), free}, "[]", false},
		"any, and all are held":             {either, []Rank{on(0), free}, "[[0 1]]", false},
		"any, and one has left":             {either, []Rank{{State: Left}}, "[[0 1]]", true},
		"all, and one is free":              {on(1, 2), []Rank{free}, "[[0 1]]", false},
		"any, with a wildcard":              {waiting(t, pml.Wait{Peers: []int{1}, Any: true, Open: true}), []Rank{free}, "[]", false},
		"any, with a hopeless wildcard":     {waiting(t, pml.Wait{Peers: []int{1}, Any: true, Open: true}), nil, "[[0 1]]", true},
		"any, with a transfer":              {waiting(t, pml.Wait{Peers: []int{1}, Any: true, Open: true, Moving: true}), nil, "[]", false},
		"two tests, and one is free":        {waiting(t, polls(1), polls(2)), []Rank{free}, "[]", false},
		"two tests, and one is new":         {waiting(t, polls(1), young), []Rank{on(0)}, "[]", false},
		"two tests, and both are held":      {waiting(t, polls(1), polls(2)), []Rank{on(1)}, "[[0 1]]", true},
		"a test between work":               {working, nil, "[]", false},
	} {
		r := reportOf(append([]Rank{c.first, on(0)}, c.rest...)...)
		if fmt.Sprint(r.Cycles) != c.cycles || r.AllWaiting != c.allWaiting {
			t.Errorf("%s: got %v and %v", name, r.Cycles, r.AllWaiting)
		}
	}
}

func TestAFileNameStaysTextOnOneLine(t *testing.T) {
	for file, want := range map[string]string{
		"/src/höhe  100%d/main.go": "/src/höhe  100%d/main.go",
		"a\nrank 1: \x1b[2J.go":    `"a\nrank 1: \x1b[2J.go"`,
	} {
		r := waiting(t, pml.Wait{Call: "Recv", File: file, Line: 7})
		if r.Waits[0].File != file || r.Text != "0 pending, 0 unexpected\n  waiting: in Recv, at "+want+":7, for 1m0s" {
			t.Errorf("got %q and %q", r.Waits[0].File, r.Text)
		}
	}
}

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

type traceEntry struct {
	Ph, Name, ID string
	Pid, Tid     int
	Ts           float64
	Args         struct {
		Peer, Tag, Bytes int
		Communicator     string
	}
}

func TestTraceHasAnArrowForEachMessage(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "heat.json")
	const iterations, size = 20, 1200
	out, err := exec.Command("railyard", "run", "-n", "4", "--nodes", "a,b", "--trace", path,
		"../../examples/heat", "-size", "1200", "-iterations", "20").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	data, err := os.ReadFile(path)
	var entries []traceEntry
	if err != nil || json.Unmarshal(data, &entries) != nil {
		t.Fatalf("%v: %.300s", err, data)
	}

	// The end of an arrow belongs to the slice before it, which describes the message.
	type end struct {
		slice traceEntry
		count int
	}
	ends, phases := map[string]map[string]end{"s": {}, "f": {}}, map[string]int{}
	for i, e := range entries {
		phases[e.Ph]++
		if ends[e.Ph] == nil {
			continue
		}
		slice := entries[i-1]
		if slice.Ph != "X" || slice.Tid != e.Tid || slice.Ts != e.Ts {
			t.Fatalf("%+v does not lie on %+v", e, slice)
		}
		ends[e.Ph][e.ID] = end{slice, ends[e.Ph][e.ID].count + 1}
	}
	halos := 0
	for id, start := range ends["s"] {
		finish := ends["f"][id]
		from, to := start.slice, finish.slice
		want := from.Args
		want.Peer = from.Pid - 1
		if start.count != 1 || finish.count != 1 || to.Args != want || to.Pid-1 != from.Args.Peer {
			t.Fatalf("the arrow %s goes from %+v to %+v", id, start, finish)
		}
		if from.Args.Communicator == "world" && from.Args.Bytes >= 8*size {
			halos++
		}
	}
	// Three borders are crossed both ways for each of two colors.
	if halos != iterations*3*2*2 || len(ends["f"]) != len(ends["s"]) || phases["b"] < 2*halos || phases["e"] != phases["b"] {
		t.Errorf("%d halos, among the entries %v", halos, phases)
	}
	if !strings.Contains(string(data), `"name":"Gatherv (direct)"`) {
		t.Error("the trace does not name the algorithm of the last gather")
	}
}

func TestTraceThatCannotBeWrittenStartsNoRank(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("railyard", "run", "-n", "1", "--trace", t.TempDir(), "echo", "started").CombinedOutput()
	if err == nil || !strings.HasPrefix(string(out), "railyard: the trace cannot be written") {
		t.Errorf("%v\n%s", err, out)
	}
}

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// traffic is what has passed through the root's port while a job started, met at a barrier and ended.
type traffic struct {
	connections int
	// Bytes count whole packets, with the headers of IP, TCP and TLS.
	bytesIn, bytesOut int
	took              time.Duration
}

const trafficCounters = `table ip traffic {
chain output {
type filter hook output priority 0;
tcp sport 7400 tcp flags & (syn | ack) == syn | ack counter
tcp dport 7400 counter
tcp sport 7400 counter
}
}`

func trafficAtTheRoot(t *testing.T, railyard string, machines, ranks int) traffic {
	h, secret := newHost(t), filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("known to these launchers alone"), 0o600); err != nil {
		t.Fatal(err)
	}
	h.Run(trafficCounters, "nft", "-f", "-")
	began, launchers := time.Now(), make([]*process, machines)
	for machine := range launchers {
		launchers[machine] = h.start(playing(t, "measure", railyard, "run", "-n", strconv.Itoa(ranks), "--bind", "none", "--node", fmt.Sprint("node", machine),
			"--machines", strconv.Itoa(machines), "--machine-rank", strconv.Itoa(machine), "--root", "127.0.0.1:7400", "--secret-file", secret))
		if machine == 0 {
			h.sh("until ss -Hltn | grep -q :7400; do sleep 0.01; done")
		}
	}
	finish(t, launchers)
	counters := regexp.MustCompile(`packets (\d+) bytes (\d+)`).FindAllSubmatch(h.Run("", "nft", "list", "ruleset"), -1)
	number := func(rule, column int) int {
		n, _ := strconv.Atoi(string(counters[rule][column]))
		return n
	}
	got := traffic{number(0, 1), number(1, 2), number(2, 2), time.Since(began)}
	t.Logf("%d machines, %d ranks: %d connections, %d KiB in, %d KiB out, %.1f s", machines, ranks, got.connections, got.bytesIn>>10, got.bytesOut>>10, got.took.Seconds())
	return got
}

func TestTrafficAtTheRootGrowsWithMachines(t *testing.T) {
	testenv.Long(t)
	railyard := buildPackage(t, "cmd/railyard")
	few := trafficAtTheRoot(t, railyard, 16, 64)
	many := trafficAtTheRoot(t, railyard, 64, 64)
	full := trafficAtTheRoot(t, railyard, 64, 256)
	// A launcher that has waited seconds for a processor connects again.
	if few.connections > 16+4 || many.connections > 64+16 || full.connections > 64+16 {
		t.Error("there is more than one connection for each machine")
	}
	// If each rank had a copy of the cards, few would be as much as many, and full sixteen times that.
	if few.bytesOut > many.bytesOut/2 || full.bytesOut > 3*many.bytesOut || full.bytesIn > 3*many.bytesIn {
		t.Error("the traffic follows the ranks")
	}
}

package cluster

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

func TestMachines(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	railyard := buildPackage(t, "cmd/railyard")
	for name, c := range map[string]struct {
		hosts int
		test  func(*testing.T, *room)
	}{
		"started through ssh":                   {5, throughSSH},
		"nothing outlives the front":            {3, nothingOutlivesTheFront},
		"an idle host takes over":               {4, idleHostTakesOver},
		"one has the wrong secret":              {2, wrongSecret},
		"a host cannot be reached":              {2, unreachableHost},
		"a spare takes over":                    {5, spareTakesOver},
		"the first is lost":                     {5, firstMachineIsLost},
		"the first is started again":            {4, firstMachineIsStartedAgain},
		"the first is cut off":                  {5, firstMachineIsCutOff},
		"another is cut off":                    {5, anotherMachineIsCutOff},
		"a rail is cut and connections reset":   {4, linksOutliveTheirConnections},
		"one is lost and nothing is to recover": {4, lossEndsTheJob},
		"a firewall refuses all calls":          {2, refusalsAreNoProof},
		"a spare has missed the end":            {2, spareMissesTheEnd},
		"SIGTERM to one stops all":              {4, allSaveAndStop},
		"one trace":                             {4, oneTrace},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.test(t, newRoom(t, railyard, c.hosts))
		})
	}
}

// Two of the lost ranks have talked to no other machine, and are replayed all the same.
func spareTakesOver(t *testing.T, r *room) {
	all := r.launchAll("--recover", "replay", "-n", "16")
	all[0].await("at gate1")
	all[2].crash()
	all[4].await("rank 8 begins on node4")
	r.openAll()
	output := wantSolved(t, slices.Delete(all, 2, 3)...)
	wantAll(t, output, "ranks 8-11 were lost with machine 2 (node2 at 10.79.0.3), whose launcher has ", "; replacing each", "node4 at 10.79.0.5 takes over as machine 2")
	wantNone(t, output, "starting the job again")
}

func wrongSecret(t *testing.T, r *room) {
	r.write("another", "known to some other job")
	root := r.launch(0, 0)
	r.launch(1, 1, "--secret-file", "another").fail("the root at 10.79.0.1:7400", "wrong secret")
	wantNone(t, root.fail("cannot start without machines 1, 2, 3", "from 10.79.0.2:", "wrong secret"), "begins")
}

func firstMachineIsLost(t *testing.T, r *room) {
	all := r.launchAll("--recover", "replay")
	all[0].await("at gate1")
	all[0].crash()
	r.openAll()
	wantAll(t, wantSolved(t, all[1:]...), "the root on node0 at 10.79.0.1 was lost", "rank 0 begins on node4", "resumed at iteration")
}

// As under Kubernetes, launchers come back knowing only the first root's address.
func firstMachineIsStartedAgain(t *testing.T, r *room) {
	all := r.launchAll("--recover", "restart")
	all[0].await("at gate1")
	all[0].crash()
	all[1].await("waiting for a launcher for machine 0")
	all[0] = r.launch(0, 0, "--recover", "restart")
	r.open(2)
	all[0].await("at gate3")
	// Now node0 must show the way to the third root.
	second, _ := newRoot(all[1])
	all[second].crash()
	all[second] = r.launch(second, second, "--recover", "restart")
	r.openAll()
	wantAll(t, wantSolved(t, all...), "starting the job again (2 of 10)", "resumed at iteration")
}

// newRoot returns the host and the address of the root's successor, as a launcher has printed them.
func newRoot(p *process) (host int, address string) {
	p.t.Helper()
	_, rest, _ := strings.Cut(p.String(), "is now on ")
	if _, err := fmt.Sscanf(rest, "node%d at %s", &host, &address); err != nil {
		p.t.Fatalf("%v:\n%v", err, p)
	}
	return host, strings.TrimSuffix(address, ";")
}

// files lists what a directory holds, with the time of each file's last change.
func files(t *testing.T, dir string) (list []string) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				list = append(list, fmt.Sprint(path, info.ModTime()))
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return list
}

// The minority has the root, rank 0 and the shared directory, and a save is due. The others have
// no spare as yet, so whatever is written meanwhile is the minority's.
func firstMachineIsCutOff(t *testing.T, r *room) {
	flags := []string{"--recover", "restart", "--ckpt-cache", "", "--ckpt-interval", "1ms"}
	all := make([]*process, 4)
	for number := range all {
		all[number] = r.launch(number, number, flags...)
	}
	all[0].await("at gate1")
	r.partition(0)
	before := files(t, filepath.Join(r.dir, "ckpt"))
	r.openAll()
	all[0].fail("this machine is cut off: it reaches 1 of the job's 4 launchers")
	all[1].await("waiting for a launcher for machine 0")
	if after := files(t, filepath.Join(r.dir, "ckpt")); len(before) == 0 || !slices.Equal(before, after) {
		t.Errorf("the checkpoints were %v, and are %v", before, after)
	}
	_, root := newRoot(all[1])
	all[0] = r.launch(4, 0, append(flags, "--root", root)...)
	wantAll(t, wantSolved(t, all...), "resumed at iteration")
}

func anotherMachineIsCutOff(t *testing.T, r *room) {
	all := r.launchAll("--recover", "replay", "--trace", "trace.json")
	all[0].await("at gate1")
	r.partition(1)
	r.openAll()
	all[1].fail("has been silent for 4s", "stops so that the others can go on")
	wantAll(t, wantSolved(t, slices.Delete(all, 1, 2)...), "rank 2 begins on node4")
	if text, err := os.ReadFile(filepath.Join(r.dir, "trace.json")); err != nil || !json.Valid(text) {
		t.Errorf("the launcher that was cut off has spoilt the trace: %v", err)
	}
}

// withASpare starts a job of one rank on the first host, and a spare on the second.
func (r *room) withASpare() (root, spare *process) {
	all := r.launchAll("--recover", "restart", "--machines", "1", "-n", "1")
	all[0].await("at gate1")
	for !strings.Contains(r.status(all[1], 1), "node node0") { // until the spare has joined
		time.Sleep(10 * time.Millisecond)
	}
	return all[0], all[1]
}

// status returns what railyard status says on a launcher's host.
func (r *room) status(launcher *process, number int) string {
	namespaces := fmt.Sprint("/proc/", launcher.cmd.Process.Pid, "/ns/")
	return r.hosts[number].start(command(r.t, "nsenter", "--pid="+namespaces+"pid_for_children", "--mount="+namespaces+"mnt", r.railyard, "status")).succeed()
}

func refusalsAreNoProof(t *testing.T, r *room) {
	root, spare := r.withASpare()
	for _, h := range r.hosts {
		h.Run("table inet firewall {\nchain input {\ntype filter hook input priority 0;\niifname \"rail*\" meta l4proto tcp reject\n}\n}\n", "nft", "-f", "-")
	}
	wantNone(t, spare.fail("stops so that the others can go on"), "begins")
	r.openAll()
	wantSolved(t, root)
}

func spareMissesTheEnd(t *testing.T, r *room) {
	root, spare := r.withASpare()
	r.hosts[1].Drop("rail*")
	r.openAll()
	wantSolved(t, root)
	r.hosts[1].Heal()
	wantNone(t, spare.fail(), "begins")
}

func linksOutliveTheirConnections(t *testing.T, r *room) {
	all := r.launchAll("--peer-timeout", "30s")
	all[0].await("at gate1")
	for _, h := range r.hosts {
		h.ResetConnections()
	}
	r.open(1)
	all[0].await("at gate2")
	r.hosts[0].Drop("rail0")
	r.openAll()
	wantNone(t, wantSolved(t, all...), "railyard:")
}

func lossEndsTheJob(t *testing.T, r *room) {
	all := r.launchAll()
	all[0].await("at gate1")
	wantAll(t, r.status(all[3], 3), "size 8", "node node0", "node node3")
	all[1].crash()
	for _, p := range slices.Delete(all, 1, 2) {
		p.fail("railyard: rank 2 was lost with machine 1 (node1 at 10.79.0.2), whose launcher has ")
	}
}

func allSaveAndStop(t *testing.T, r *room) {
	all := r.launchAll()
	all[0].await("at gate1")
	all[2].inside(fmt.Sprint("kill -TERM ", strings.TrimSuffix(strings.Fields(r.status(all[2], 2))[1], ":")))
	r.open(gatedProblem.MaxIterations/gateEvery - 1)
	for _, p := range all {
		p.fail("the job has stopped at a checkpoint")
		if code := p.cmd.ProcessState.ExitCode(); code != 75 {
			t.Errorf("a launcher has exited with %d", code)
		}
	}
}

// The hosts' clocks are hours apart, and an arrow takes far less than a second.
func oneTrace(t *testing.T, r *room) {
	r.openAll()
	wantSolved(t, r.launchAll("--trace", "trace.json")...)
	text, err := os.ReadFile(filepath.Join(r.dir, "trace.json"))
	var entries []struct {
		Ph, ID string
		Pid    int
		Ts     float64
	}
	if err != nil || json.Unmarshal(text, &entries) != nil {
		t.Fatalf("%v: %.300s", err, text)
	}
	flights, ranks := make(map[string]float64), make(map[int]bool)
	for _, e := range entries {
		if sign, ok := map[string]float64{"s": -1, "f": 1}[e.Ph]; ok {
			flights[e.ID] += sign * e.Ts
			ranks[e.Pid] = true
		}
	}
	times := slices.Sorted(maps.Values(flights))
	t.Logf("%d arrows take from %.0f to %.0f µs, and %.0f at the median", len(times), times[0], times[len(times)-1], times[len(times)/2])
	const second = 1e6
	if len(ranks) != 8 || times[len(times)/100] < -second || times[len(times)*99/100] > 10*second {
		t.Errorf("the arrows of %d ranks are not on one clock", len(ranks))
	}
}

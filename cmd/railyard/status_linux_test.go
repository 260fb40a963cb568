package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/status"
	"github.com/railyard-mpi/railyard/internal/testing/netlab"
)

func TestStatusFindsTheOnlyJobAndListsSeveral(t *testing.T) {
	host := netlab.NewHost(t) // where no other test's job can be seen
	expect := func(command string, patterns ...string) {
		t.Helper()
		out := string(host.Run("", "sh", "-c", command))
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(out) {
				t.Errorf("%s does not print %q: %s", command, pattern, out)
			}
		}
	}
	start := func() *exec.Cmd {
		job := exec.Command("railyard", "run", "-n", "1", "sh", "-c", "echo ready; exec sleep 300")
		out, err := job.StdoutPipe()
		if err != nil || host.Start(job) != nil {
			t.Fatal("the job cannot be started: ", err)
		}
		t.Cleanup(func() { _, _ = job.Process.Kill(), job.Wait() })
		bufio.NewScanner(out).Scan()
		return job
	}

	expect("! railyard status 2>&1", "no railyard run of this user")
	first := start()
	expect("railyard status", fmt.Sprintf("job %d: sh, size 1", first.Process.Pid))
	second := start()
	// An emulator puts its own name before a command line.
	expect("railyard status", "2 jobs", fmt.Sprint(first.Process.Pid, "  .*railyard run -n 1 sh"), fmt.Sprint(second.Process.Pid, "  .*railyard"))
	expect("railyard status --json", `"jobs"`, fmt.Sprint(`"pid": `, second.Process.Pid))
	expect("railyard __complete status ''", fmt.Sprint(second.Process.Pid, "\t.*railyard run"))
	_, _ = first.Process.Kill(), first.Wait()
	expect("railyard status", fmt.Sprintf("job %d: ", second.Process.Pid))
}

// askUntil returns the first report on a job that shows something.
func (b *background) askUntil(t *testing.T, what string, seen func(status.Report) bool) (r status.Report) {
	t.Helper()
	for begin := time.Now(); time.Since(begin) < time.Minute; time.Sleep(20 * time.Millisecond) {
		out, err := exec.Command("railyard", "status", "--json", fmt.Sprint(b.Process.Pid)).Output()
		r = (status.Report{})
		if err != nil || json.Unmarshal(out, &r) != nil {
			t.Fatalf("%v: %s", err, out)
		}
		if seen(r) {
			return r
		}
	}
	t.Fatalf("gave up waiting for %s: %v", what, r)
	return r
}

func TestStatusSeesADeadlockAndAStoppedRank(t *testing.T) {
	b := startRun(t, nil, "-n", "3", "--transports", "tcp", "--faults", "drop=0.5,seed=1", "./testdata/deadlock")
	b.await(t, 3)
	r := b.askUntil(t, "the deadlock", func(r status.Report) bool {
		return r.AllWaiting && fmt.Sprint(r.Cycles) == "[[0 1]]" && len(r.Ranks[0].NearMisses) == 1
	})
	if w := r.Ranks[2].Waits[0]; w.Call != "Barrier" || w.Comm != "world" || !strings.HasSuffix(w.File, "deadlock/main.go") || w.Line != 22 {
		t.Errorf("rank 2 waits %+v", w)
	}
	rails := slices.Concat(r.Ranks[0].Rails, r.Ranks[1].Rails, r.Ranks[2].Rails)
	if !slices.ContainsFunc(rails, func(rail status.Rail) bool { return rail.Bytes > 0 && rail.Resends > 0 }) {
		t.Errorf("got %v", r)
	}

	_ = syscall.Kill(r.Ranks[2].PID, syscall.SIGSTOP)
	b.askUntil(t, "silence", func(r status.Report) bool {
		return r.Ranks[2].State == status.Silent && r.Ranks[1].State == status.Answered
	})
	_ = syscall.Kill(r.Ranks[2].PID, syscall.SIGCONT)
	b.askUntil(t, "an answer", func(r status.Report) bool { return r.AllWaiting })

	_ = b.Process.Signal(syscall.SIGQUIT)
	b.leavesNothing(t, 131, "waits for the next: 0 -> 1 -> 0\n")
}

func TestStatusSeesACycleOfLoggedSendsAndAReplacement(t *testing.T) {
	b := startRun(t, nil, "-n", "3", "--recover", "replay", "./testdata/deadlock", "long")
	b.await(t, 3)
	deadlocked := func(r status.Report) bool {
		return r.AllWaiting && fmt.Sprint(r.Cycles) == "[[0 1]]" && r.Ranks[0].Pending[0].Op == "send"
	}
	r := b.askUntil(t, "the deadlock", deadlocked)
	if sends := slices.DeleteFunc(r.Ranks[0].Pending, func(e status.Entry) bool { return e.Op != "send" }); len(sends) != 1 {
		t.Errorf("one send is listed %d times", len(sends))
	}
	_ = syscall.Kill(r.Ranks[1].PID, syscall.SIGKILL)
	b.askUntil(t, "its return", func(r status.Report) bool { return deadlocked(r) && r.Ranks[1].Incarnation == 1 })
	_ = b.Process.Signal(syscall.SIGINT)
	b.leavesNothing(t, 130, "replacing it (1 of 10)")
}

package main

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/netlab"
)

func TestStatusFindsTheOnlyJobAndListsSeveral(t *testing.T) {
	host := netlab.NewHost(t) // where no other test's job can be seen
	expect := func(command string, parts ...string) {
		t.Helper()
		out := string(host.Run("", "sh", "-c", command))
		for _, part := range parts {
			if !strings.Contains(out, part) {
				t.Errorf("%s does not print %q: %s", command, part, out)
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
	expect("railyard status", "2 jobs", fmt.Sprint(first.Process.Pid, "  railyard run -n 1 sh"), fmt.Sprint(second.Process.Pid, "  railyard"))
	expect("railyard status --json", `"jobs"`, fmt.Sprint(`"pid": `, second.Process.Pid))
	expect("railyard __complete status ''", fmt.Sprint(second.Process.Pid, "\trailyard run"))
	_, _ = first.Process.Kill(), first.Wait()
	expect("railyard status", fmt.Sprintf("job %d: ", second.Process.Pid))
}

package recovery

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/testing/netlab"
)

// A cluster is heat with no launcher, on hosts that are each joined to the first.
type cluster struct {
	*testing.T
	transcript
	hosts [3]*netlab.Host
	env   []string
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{T: t}
	for i := range c.hosts {
		c.hosts[i] = netlab.NewHost(t)
	}
	c.hosts[0].IP("link add name hub type bridge\naddress add 10.78.0.1/24 dev hub\nlink set dev hub up")
	for i, h := range c.hosts[1:] {
		port := fmt.Sprint("port", i)
		c.hosts[0].Connect(port, h, "eth0")
		c.hosts[0].IP("link set dev %s master hub up", port)
		h.IP("address add 10.78.0.%d/24 dev eth0\nlink set dev eth0 up", i+2)
	}
	c.env = []string{
		"RAILYARD_SIZE=3", "RAILYARD_ROOT=10.78.0.1:7000", "RAILYARD_SECRET=" + rand.Text(), "RAILYARD_RECOVER=replay",
		"RAILYARD_CKPT_DIR=" + t.TempDir(), "RAILYARD_CKPT_CACHE=" + t.TempDir(), "RAILYARD_CKPT_FLUSH=0",
		"RAILYARD_REPLAY_MEMORY=20MiB", fmt.Sprint("RAILYARD_START_TIMEOUT=", patience),
	}
	return c
}

func (c *cluster) start(rank, host int) *exec.Cmd {
	c.Helper()
	cmd := exec.CommandContext(c.Context(), heat.path(), heat.args...)
	cmd.Env = append([]string{fmt.Sprint("RAILYARD_RANK=", rank), fmt.Sprint("RAILYARD_NODE=host", host)}, c.env...)
	cmd.Stdout, cmd.Stderr = &c.transcript, &c.transcript
	if err := c.hosts[host].Start(cmd); err != nil {
		c.Fatal(err)
	}
	watchdog := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	c.Cleanup(func() {
		watchdog.Stop()
		_ = cmd.Wait() // it may have been waited for
	})
	return cmd
}

// killMidway kills a rank between two saves, which the size of the log decides.
func (c *cluster) killMidway(victim *exec.Cmd) {
	c.Helper()
	for began := time.Now(); !strings.Contains(c.String(), "iteration   1200"); time.Sleep(time.Millisecond) {
		if time.Since(began) > patience {
			c.Fatalf("the job does not get on\n%s", c)
		}
	}
	_ = victim.Process.Kill()
	_ = victim.Wait()
}

// codes waits for some ranks, and returns their exit codes.
func codes(ranks ...*exec.Cmd) (list string) {
	for _, cmd := range ranks {
		_ = cmd.Wait() // the code tells
		list += fmt.Sprint(" ", cmd.ProcessState.ExitCode())
	}
	return list[1:]
}

func TestRankStartedAgainOnAnotherHostRejoins(t *testing.T) {
	c := newCluster(t)
	want, _ := undisturbed(t, heat)
	root, other, victim := c.start(0, 0), c.start(1, 0), c.start(2, 1)
	c.killMidway(victim)
	got := codes(root, other, c.start(2, 2))
	if got != "0 0 0" && together.MatchString(c.String()) { // on a slow machine the kill can be late
		got = codes(c.start(0, 0), c.start(1, 0), c.start(2, 2))
	} else if strings.Contains(c.String(), "resumed") {
		t.Errorf("rank 0 has gone back\n%s", c)
	}
	if got != "0 0 0" || heat.result.FindString(c.String()) != want {
		t.Errorf("the ranks exited with %s; want %q\n%s", got, want, c)
	}
}

func TestDeathOfTheRootHasAllRanksStartAgain(t *testing.T) {
	c := newCluster(t)
	want, _ := undisturbed(t, heat)
	root, one, two := c.start(0, 0), c.start(1, 1), c.start(2, 2)
	c.killMidway(root)
	if got := codes(one, two); got != fmt.Sprint(control.CodeNoReplay, control.CodeNoReplay) || !strings.Contains(c.String(), "rank 0") {
		t.Fatalf("the others exited with %s\n%s", got, c)
	}
	got := codes(c.start(0, 0), c.start(1, 1), c.start(2, 2))
	if got != "0 0 0" || heat.result.FindString(c.String()) != want || !strings.Contains(c.String(), "resumed at") {
		t.Errorf("the ranks exited with %s; want %q\n%s", got, want, c)
	}
}

package netlab_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/testing/netlab"
)

// patience bounds every wait. It is no measure of speed.
const patience = 90 * time.Second

var light = traffic{Pace: 10 * time.Millisecond}

// A job is two ranks, as real processes with no launcher.
type job struct {
	testing.TB
	ranks [2]*process
}

type process struct {
	cmd     *exec.Cmd
	orders  *json.Encoder
	output  *os.File
	reports *json.Decoder
}

// A site is two hosts, and the value of RAILYARD_TLS for the jobs on them.
type site struct {
	netlab.Lab
	tls string
}

// tlsModes has those that differ between two hosts.
var tlsModes = []string{"auto", "off"}

// oneHost returns the site with its first host in the place of the second too.
func (s site) oneHost() site { return site{netlab.Lab{s.Lab[0], s.Lab[0]}, s.tls} }

// start starts a rank on each of the hosts, and waits for messages to flow.
func start(t testing.TB, s site, load traffic, env ...string) *job {
	t.Helper()
	role, err := json.Marshal(load)
	must(t, err)
	j, secret, hosts := &job{TB: t}, rand.Text(), s.Lab
	env = append(env, "RAILYARD_TLS="+s.tls)
	for _, rank := range []int{1, 0} {
		node := "a"
		if hosts[rank] != hosts[0] {
			node = "b"
		}
		j.ranks[rank] = startRank(t, hosts[rank], rank, slices.Concat(environment(rank, node, secret), []string{roleVariable + "=" + string(role)}, env))
	}
	j.await("the first messages", func(r reports) bool { return r[1].Received > 10 })
	return j
}

// environment returns the variables that make a process a rank of a job of two.
func environment(rank int, node, secret string) []string {
	return []string{
		fmt.Sprint("RAILYARD_RANK=", rank), "RAILYARD_SIZE=2", "RAILYARD_NODE=" + node,
		"RAILYARD_ROOT=" + netlab.Address(0, 0) + ":7000", "RAILYARD_SECRET=" + secret,
		"GORACE=halt_on_error=1 atexit_sleep_ms=0",
	}
}

func startRank(t testing.TB, host *netlab.Host, rank int, env []string) *process {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	var log bytes.Buffer
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = env, &log
	input, err := cmd.StdinPipe()
	must(t, err)
	output, childEnd, err := os.Pipe()
	must(t, err)
	defer childEnd.Close()
	cmd.Stdout = childEnd
	must(t, host.Start(cmd))
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
		output.Close()
		if t.Failed() {
			t.Logf("rank %d wrote:\n%s", rank, &log)
		}
	})
	return &process{cmd, json.NewEncoder(input), output, json.NewDecoder(output)}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (j *job) tell(rank int, o order) {
	j.Helper()
	must(j, j.ranks[rank].orders.Encode(o))
}

func (j *job) hear(rank int) (r report) {
	j.Helper()
	p := j.ranks[rank]
	must(j, p.output.SetReadDeadline(time.Now().Add(patience)))
	if err := p.reports.Decode(&r); err != nil {
		j.Fatalf("rank %d did not answer: %v", rank, err)
	}
	return r
}

func (j *job) ask(rank int) report {
	j.Helper()
	j.tell(rank, order{})
	return j.hear(rank)
}

func (j *job) signal(rank int, s syscall.Signal) { must(j, j.ranks[rank].cmd.Process.Signal(s)) }

// reports holds one report from each rank.
type reports [2]report

// count returns how many events of a kind the ranks have had about a rail, or
// about any if rail is empty.
func (rs reports) count(kind bml.EventKind, rail string) (n int) {
	for _, r := range rs {
		for _, e := range r.Events {
			if e.Kind == kind && (rail == "" || e.Rail == "tcp "+rail) {
				n++
			}
		}
	}
	return n
}

func (j *job) until(what string, done func() bool) {
	j.Helper()
	for begin := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(begin) > patience {
			j.Fatalf("gave up waiting for %s; rank 0 is at %+v", what, j.ask(0))
		}
	}
}

// await waits for a condition while the stream stays sound. In the reports that
// it returns, Pause covers the whole wait.
func (j *job) await(what string, done func(reports) bool) (rs reports) {
	j.Helper()
	j.until(what, func() bool {
		for rank := range rs {
			pause := rs[rank].Pause
			rs[rank] = j.ask(rank)
			rs[rank].Pause = max(rs[rank].Pause, pause)
			if failure := rs[rank].Failure; failure != "" {
				j.Fatalf("while waiting for %s, rank %d failed: %s", what, rank, failure)
			}
		}
		return done(rs)
	})
	return rs
}

func (j *job) now() reports { return j.await("a report", func(reports) bool { return true }) }

// flows waits until each rank has received some messages sent after the call.
func (j *job) flows(messages int) reports {
	j.Helper()
	var goal [2]int
	return j.await("messages to flow", func(rs reports) bool {
		if goal[0] == 0 {
			goal = [2]int{rs[1].Sent + messages, rs[0].Sent + messages}
		}
		return rs[0].Received >= goal[0] && rs[1].Received >= goal[1]
	})
}

// carries waits until a rail is active at both ends, and has taken more data. It returns the
// reports that say so: on a busy machine, a later one may find that the rail has been left as silent.
func (j *job) carries(rail string) reports {
	j.Helper()
	name, before := "tcp "+rail, j.now()
	return j.await(rail+" to carry data", func(rs reports) bool {
		a, b := rs[0].Paths[name], rs[1].Paths[name]
		return a.Role == bml.Active && b.Role == bml.Active && a.Bytes+b.Bytes > before[0].Paths[name].Bytes+before[1].Paths[name].Bytes
	})
}

// failure waits for the stream of a rank to fail.
func (j *job) failure(rank int) (r report) {
	j.Helper()
	j.until("a failure", func() bool {
		r = j.ask(rank)
		return r.Failure != ""
	})
	return r
}

// finish ends the job, which must have lost nothing and condemned nobody.
func (j *job) finish() (rs reports) {
	j.Helper()
	j.tell(0, order{Finish: true})
	j.tell(1, order{Finish: true})
	rs = reports{j.hear(0), j.hear(1)}
	for rank, r := range rs {
		if sent := rs[1-rank].Sent; r.Failure != "" || r.Received != sent {
			j.Errorf("rank %d received %d of %d messages: %s", rank, r.Received, sent, r.Failure)
		}
		if err := j.ranks[rank].cmd.Wait(); err != nil {
			j.Errorf("rank %d: %v", rank, err)
		}
	}
	if rs.count(bml.PeerFailed, "") > 0 {
		j.Errorf("a rank was declared dead: %+v", rs)
	}
	return rs
}

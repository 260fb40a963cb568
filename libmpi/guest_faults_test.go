package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
)

// TestGuestOutlivesFaultsThatMPICHDoesNot runs one command with and without --libmpi.
func TestGuestOutlivesFaultsThatMPICHDoesNot(t *testing.T) {
	// MPICH gets five seconds for each step, and at least twice what Railyard took for its slowest.
	patience := 5 * time.Second
	t.Run("Railyard", func(t *testing.T) {
		j := startEndurance(t, "--libmpi", installed(t, ""))
		if err := j.suffer(time.Minute); err != nil {
			t.Fatal(err)
		}
		patience = max(patience, 2*j.slowest)
	})
	t.Run("MPICH", func(t *testing.T) {
		j := startEndurance(t)
		err := j.suffer(patience)
		if err == nil {
			t.Fatal("MPICH gave the right result, so these faults show nothing")
		}
		t.Log(err)
	})
}

// An endurance is endure.py, with one rank on each host of a lab.
type endurance struct {
	t   *testing.T
	lab netlab.Lab
	dir string
	// round is the last that is done. result is the job's last line, and is set before ended is closed.
	round  atomic.Int64
	result string
	ended  chan struct{}
	// slowest is the longest time for which a fault has held up the job.
	slowest time.Duration
}

// startEndurance returns once the job is under way. The launchers talk over the second rail, which stays.
func startEndurance(t *testing.T, flags ...string) *endurance {
	python := fromConda(t, "python")
	j := &endurance{t: t, lab: netlab.New(t), dir: t.TempDir(), ended: make(chan struct{})}
	must(t, os.WriteFile(filepath.Join(j.dir, "secret"), []byte("known to these launchers alone"), 0o600))
	output, input, err := os.Pipe()
	must(t, err)
	defer input.Close()
	for machine, host := range j.lab {
		host.AwaitRunning(netlab.Rails[:]...)
		ctx, cancel := context.WithCancel(t.Context())
		cmd := exec.CommandContext(ctx, installed(t, "bin/railyard"), slices.Concat([]string{
			"run", "-n", "2", "--machines", "2", "--machine-rank", strconv.Itoa(machine), "--node", fmt.Sprint("node", machine),
			"--root", netlab.Address(0, 1) + ":7400", "--secret-file", "secret", "--timeout", "3m", "--grace", "100ms", "--bind", "none",
		}, flags, []string{python, "-m", "mpi4py", guestSource(t, "endure.py")})...)
		// The hosts share a kernel, so MPICH has to be told to use the network.
		cmd.Env = append(os.Environ(), "MPIR_CVAR_NOLOCAL=1", "MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp", "FI_TCP_IFACE="+netlab.Rails[0])
		var log bytes.Buffer
		cmd.Dir, cmd.Stdout, cmd.Stderr = j.dir, input, &log
		cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGINT) }, 10*time.Second
		must(t, host.Start(cmd))
		t.Cleanup(func() {
			cancel()
			_ = cmd.Wait() // the job is judged by its result
			if t.Failed() {
				t.Logf("machine %d wrote:\n%s", machine, &log)
			}
		})
	}
	go j.follow(output)
	must(t, j.advance(time.Minute))
	must(t, j.awaitFirstRail(time.Minute))
	j.slowest = 0
	return j
}

func (j *endurance) follow(output *os.File) {
	defer close(j.ended)
	defer output.Close()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "round ") {
			j.round.Add(1)
		} else {
			j.result = lines.Text()
		}
	}
}

// advance waits for ten more rounds.
func (j *endurance) advance(limit time.Duration) error {
	began, goal := time.Now(), j.round.Load()+10
	for j.round.Load() < goal {
		select {
		case <-j.ended:
			return fmt.Errorf("the job ended in round %d", j.round.Load())
		case <-time.After(10 * time.Millisecond):
		}
		if time.Since(began) > limit {
			return fmt.Errorf("the job was still in round %d after %v", j.round.Load(), limit)
		}
	}
	j.slowest = max(j.slowest, time.Since(began))
	return nil
}

// suffer resets the job's connections three times, and then cuts its first rail. It returns an error
// unless the job goes on within a limit after each, and has the right result. A fault that hits
// nothing fails the test.
func (j *endurance) suffer(limit time.Duration) error {
	for reset := range 3 {
		if j.lab[1].ResetConnections() == 0 {
			j.t.Fatal("the ranks had no connection to reset")
		}
		err := j.advance(limit)
		if err == nil {
			err = j.awaitFirstRail(limit)
		}
		if err != nil {
			return fmt.Errorf("after reset %d: %w", reset+1, err)
		}
	}
	for _, host := range j.lab {
		host.Drop(netlab.Rails[0])
	}
	err := j.advance(limit)
	if j.lab[0].Struck()+j.lab[1].Struck() == 0 {
		j.t.Fatal("the rail that was cut carried nothing")
	}
	if err != nil {
		return fmt.Errorf("after the cut: %w", err)
	}
	must(j.t, os.WriteFile(filepath.Join(j.dir, "stop"), nil, 0o600))
	select {
	case <-j.ended:
	case <-time.After(limit):
		return errors.New("the job did not end")
	}
	if want := enduranceResult(int(j.round.Load())); j.result != want {
		return fmt.Errorf("the job gave %q, and not %q", j.result, want)
	}
	return nil
}

// awaitFirstRail waits until the first rail carries the job's data, so that the next fault finds it.
func (j *endurance) awaitFirstRail(limit time.Duration) error {
	began, before := time.Now(), j.received()
	for j.received() < before+4<<20 {
		if time.Since(began) > limit {
			return fmt.Errorf("the first rail was still idle after %v", limit)
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

// received returns how many bytes the second host has received on the first rail.
func (j *endurance) received() int {
	var links []struct {
		Stats64 struct{ Rx struct{ Bytes int } }
	}
	must(j.t, json.Unmarshal(j.lab[1].Run("", "ip", "-json", "-stats", "link", "show", netlab.Rails[0]), &links))
	return links[0].Stats64.Rx.Bytes
}

// enduranceResult works out the last line of endure.py with no MPI.
func enduranceResult(rounds int) string {
	const n = 1 << 17
	both := make([]byte, 2*8*n)
	for i := range uint64(n) {
		a, b := i, i+1
		for round := range uint64(rounds) {
			a, b = 3*a+b+(a+b)+round, 3*b+a+(a+b)+round
		}
		binary.LittleEndian.PutUint64(both[8*i:], a)
		binary.LittleEndian.PutUint64(both[8*(n+i):], b)
	}
	return fmt.Sprintf("result %08x after %d", crc32.ChecksumIEEE(both), rounds)
}

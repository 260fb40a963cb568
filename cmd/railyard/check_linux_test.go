package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
)

func TestCheckPairsTheRailsOfTwoHostsThatNameThemOtherwise(t *testing.T) {
	t.Parallel()
	hosts := [2]*netlab.Host{netlab.NewHost(t), netlab.NewHost(t)}
	hosts[0].Connect("eth0", hosts[1], "eth1")
	hosts[0].Connect("eth1", hosts[1], "eth0")
	const setUp = "address add 10.1.%[2]d.%[1]d/24 dev eth0\naddress add 10.1.%[3]d.%[1]d/24 dev eth1\nlink set eth0 up\nlink set eth1 up"
	hosts[0].IP(setUp, 1, 0, 1)
	hosts[1].IP(setUp, 2, 1, 0)

	var (
		path, secret = filepath.Join(t.TempDir(), "report.txt"), rand.Text()
		ranks        [2]*exec.Cmd
		output       [2]bytes.Buffer
	)
	for rank, host := range hosts {
		cmd := exec.CommandContext(t.Context(), "railyard", "check", "--max-size=1M", "--time=1ms", "--report="+path)
		cmd.Env = []string{
			fmt.Sprint("RAILYARD_RANK=", rank), "RAILYARD_SIZE=2", "RAILYARD_ROOT=10.1.0.1:7000", "RAILYARD_SECRET=" + secret,
			fmt.Sprint("RAILYARD_NODE=node", rank), "RAILYARD_TRANSPORTS=shm,tcp", "RAILYARD_START_TIMEOUT=1m", "GORACE=atexit_sleep_ms=0",
		}
		cmd.Stdout, cmd.Stderr = &output[rank], &output[rank]
		if err := host.Start(cmd); err != nil {
			t.Fatal(err)
		}
		ranks[rank] = cmd
	}
	for rank, cmd := range ranks {
		if err := cmd.Wait(); err != nil {
			t.Errorf("rank %d: %v\n%s", rank, err, &output[rank])
		}
	}

	report, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`Rank 0 is on node0, and rank 1 is on node1`,
		`tcp eth0 <-> tcp eth1 +ok +ok, paused`,
		`tcp eth1 <-> tcp eth0 +ok +ok, paused`,
		`shm: unreachable`,
		`RAILYARD_SECRET=\(hidden\)`,
	} {
		if !regexp.MustCompile(want).Match(report) {
			t.Errorf("the report lacks %q:\n%s", want, report)
		}
	}
	if bytes.Contains(report, []byte(secret)) {
		t.Error("the secret is in the report")
	}
}

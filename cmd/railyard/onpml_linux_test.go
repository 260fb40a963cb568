package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/internal/launch/status"
)

func TestStatusSeesADeadlockOfAJobOnPMLAlone(t *testing.T) {
	t.Parallel()
	b := startRun(t, nil, "-n", "2", "--transports", "tcp", "./testdata/onpml")
	b.await(t, 2)
	r := b.askUntil(t, "the deadlock", func(r status.Report) bool { return r.AllWaiting && fmt.Sprint(r.Cycles) == "[[0 1]]" })
	if w := r.Ranks[0].Waits[0]; w.Call != "Recv" || w.Comm != "world" || !strings.HasSuffix(w.File, "onpml/main.go") {
		t.Errorf("rank 0 waits %+v", w)
	}
	if slices.ContainsFunc(r.Ranks[0].Rails, func(rail status.Rail) bool { return rail.Name == "shm" }) {
		t.Errorf("the job has a transport that was not named: %v", r)
	}
	_ = b.Process.Signal(syscall.SIGINT)
	b.leavesNothing(t, 130, "")
}

func TestTheLauncherHearsWhyAJobOnPMLAloneEnds(t *testing.T) {
	t.Parallel()
	startRun(t, nil, "-n", "2", "./testdata/onpml", "out of luck").leavesNothing(t, 9, "out of luck")

	b := startRun(t, nil, "-n", "2", "--recover", "replay", "./testdata/onpml")
	b.leavesNothing(t, 1, "replay works only in a program that starts with mpi.Main")
	if strings.Contains(b.stderr.String(), "starting the job again (1 of") {
		t.Errorf("the job was started again in vain: %s", &b.stderr)
	}
}

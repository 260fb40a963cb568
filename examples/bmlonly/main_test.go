package main

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/startup"
	"github.com/railyard-mpi/railyard/transports/self"
)

// runJob runs three ranks with the given variables, and returns what they print.
func runJob(t *testing.T, env ...string) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	boots, err := bootstrap.InProcess(3)
	if err != nil {
		t.Fatal(err)
	}
	var (
		out   strings.Builder
		ranks sync.WaitGroup
	)
	opts, errs := startup.Options{Env: append(env, "RAILYARD_LOG=off"), Plugins: []btl.Transport{self.Group()}}, make([]error, len(boots))
	for rank, boot := range boots {
		ranks.Go(func() { errs[rank] = run(ctx, boot, opts, &out) })
	}
	ranks.Wait()
	return out.String(), errors.Join(errs...)
}

func TestTheCounterOutlivesTheRailThatItUses(t *testing.T) {
	t.Parallel()
	// On a busy machine tcp may be slow enough to be failed over before it is cut.
	want := regexp.MustCompile("^lap 1: 3 hops, by (tcp|local)\nlap 2: 6 hops, by (tcp|local)\nlap 3: 9 hops, by local\nlap 4: 12 hops, by local\n$")
	if got, err := runJob(t, "RAILYARD_TRANSPORTS=tcp,local"); !want.MatchString(got) || err != nil {
		t.Errorf("it printed %q, with the error %v; want %q", got, err, want)
	}
}

func TestAMessageThatOvertakesAnotherIsStillReceivedAfterIt(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var wire cable
	cfg := bml.Config{Size: 1, Secret: []byte("secret"), Transports: []bml.Use{{Transport: wire.carry(self.Transport())}}}
	l, err := open(ctx, cfg, func(card []byte) ([][]byte, error) { return [][]byte{card}, nil })
	if err != nil {
		t.Fatal(err)
	}
	defer l.rails.Close()
	texts := []string{"late", "early"}
	for _, text := range texts {
		wire.cut = text == "late"
		if err := l.send(0, 0, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range texts {
		if m, err := l.receive(ctx, 0, 0); string(m.payload) != want || err != nil {
			t.Fatalf("got %q, with the error %v; want %q", m.payload, err, want)
		}
	}
}

func TestWithNoOtherRailThePeersTimeOut(t *testing.T) {
	t.Parallel()
	got, err := runJob(t, "RAILYARD_TRANSPORTS=tcp", "RAILYARD_PEER_TIMEOUT=1s")
	if err == nil || !strings.Contains(err.Error(), "silent for 1s") || strings.Contains(got, "lap 3") {
		t.Errorf("it printed %q, with the error %v", got, err)
	}
}

func TestARailThatLosesFramesIsRefused(t *testing.T) {
	if _, err := runJob(t, "RAILYARD_FAULTS=drop=0.1"); err == nil || !strings.Contains(err.Error(), "has no timer") {
		t.Errorf("got %v", err)
	}
}

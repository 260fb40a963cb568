package pml_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// withTCP adds tcp after a job's own transport, and gives rank 0 a policy and a log.
func withTCP(policy bml.Policy, log *bytes.Buffer) func(*pml.Config) {
	return func(c *pml.Config) {
		c.Rails.Transports = append(c.Rails.Transports, bml.Use{Transport: tcp.Transport()})
		if c.Rails.Rank == 0 {
			c.Rails.Policy, c.Rails.Logger = policy, slog.New(slog.NewTextHandler(log, nil))
		}
	}
}

// swap has two ranks exchange messages of a size, and checks what arrives.
func swap(t *testing.T, a, b *pml.Engine, size int) {
	t.Helper()
	ctx, out, none := bounded(t), bytes.Repeat([]byte{byte(size) | 1}, size), pml.Layout{}
	atA, atB, rankA, rankB := make([]byte, size), make([]byte, size), a.World().Rank(), b.World().Rank()
	requests := []pml.Request{
		a.World().Irecv(atA, none, rankB, 0), b.World().Irecv(atB, none, rankA, 0),
		a.World().Isend(out, none, rankB, 0, pml.Standard), b.World().Isend(out, none, rankA, 0, pml.Standard),
	}
	for _, r := range requests {
		_, err := r.Wait(ctx)
		check(t, err)
	}
	if !bytes.Equal(atA, out) || !bytes.Equal(atB, out) {
		t.Errorf("a message of %d bytes was changed", size)
	}
}

func TestAPolicyMovesOneRanksMessagesOfEverySize(t *testing.T) {
	var log bytes.Buffer
	engines := newJob(t, 2, withTCP(func(bml.Pair, []bml.RailState) []int { return []int{0, 1} }, &log))
	total := 0
	for _, size := range []int{8, 100 << 10, 3 << 20} {
		swap(t, engines[0], engines[1], size)
		total += size
	}
	if paths := engines[0].Paths(1); paths[0].BytesSent != 0 || paths[1].BytesSent < uint64(total) {
		t.Errorf("the rank with the policy has sent %+v", paths)
	}
	if paths := engines[1].Paths(0); paths[0].Role != bml.Active || paths[1].Role != bml.Standby {
		t.Errorf("the rank without it has %+v", paths)
	}
}

func TestAPolicyThatMisbehavesStopsNoMessage(t *testing.T) {
	for name, c := range map[string]struct {
		misbehave func(*pml.Engine)
		logged    string
	}{
		"panic":  {func(*pml.Engine) { panic(errors.New("no choice")) }, "it panicked while choosing: no choice"},
		"exit":   {func(*pml.Engine) { runtime.Goexit() }, ""},
		"engine": {func(e *pml.Engine) { e.Node(1) }, "it must not block, or call the engine"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var (
				log     bytes.Buffer
				engines []*pml.Engine
			)
			engines = newJob(t, 3, withTCP(func(bml.Pair, []bml.RailState) []int {
				c.misbehave(engines[0])
				return []int{0, 1}
			}, &log))
			for peer := 1; peer < 3; peer++ {
				swap(t, engines[0], engines[peer], 8)
				if got := fmt.Sprint(engines[0].Paths(peer)[0].Role); got != "active" {
					t.Errorf("the usual rail to rank %d is %s", peer, got)
				}
			}
			engines[0].Abort()
			if c.logged != "" && strings.Count(log.String(), c.logged) != 1 {
				t.Errorf("the log does not have %q once: %s", c.logged, &log)
			}
		})
	}
}

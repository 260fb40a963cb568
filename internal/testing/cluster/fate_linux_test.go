package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/mpi"
)

// endLast has the last rank end in some way, having talked to nobody. Rank 0 waits for any
// source and prints what it gets. If the job is to be aborted, the others never call again.
func endLast(ctx context.Context, world *mpi.Comm, how string) error {
	last := world.Size() - 1
	switch {
	case world.Rank() == 0:
		source := mpi.AnySource
		if how == "stop" {
			source = last
		}
		_, err := mpi.Recv(ctx, world, []byte{}, source, 0)
		fmt.Println("got:", err)
	case world.Rank() == last && how == "error":
		return errors.New("the mesh is torn")
	case world.Rank() == last && how == "kill":
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case world.Rank() == last && how == "stop":
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		fallthrough
	case how == "error" && os.Getenv("RAILYARD_RECOVER") != "continue":
		time.Sleep(watchdog)
	}
	return nil
}

func startEnding(t *testing.T, how string, env ...string) []*process {
	members := slices.Repeat([]member{{host: newHost(t), role: "end:" + how}}, 4)
	return startJob(t, "127.0.0.1:7400", members, env...)
}

func TestWithNoLauncher(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"shm", "tcp"} {
		over := "RAILYARD_TRANSPORTS=" + transport
		t.Run("an error ends every rank over "+transport, func(t *testing.T) {
			t.Parallel()
			for _, p := range startEnding(t, "error", over) {
				p.fail("the mesh is torn")
			}
		})
		t.Run("a wildcard learns of an error over "+transport, func(t *testing.T) {
			t.Parallel()
			ranks := startEnding(t, "error", over, "RAILYARD_RECOVER=continue")
			wantAll(t, finish(t, ranks[:3])[0], "got: ", "peer failed: rank 3: the mesh is torn")
		})
		t.Run("a wildcard learns that all have left over "+transport, func(t *testing.T) {
			t.Parallel()
			wantAll(t, finish(t, startEnding(t, "close", over))[0], "got: ", "every other member has left")
		})
	}
	t.Run("a rank that wakes too late is told to end", func(t *testing.T) {
		t.Parallel()
		ranks := startEnding(t, "stop", "RAILYARD_TRANSPORTS=tcp", "RAILYARD_PEER_TIMEOUT=2s", "RAILYARD_RECOVER=continue")
		wantAll(t, finish(t, ranks[:3])[0], "peer failed", "silent for 2s")
		if err := ranks[3].cmd.Process.Signal(syscall.SIGCONT); err != nil {
			t.Fatal(err)
		}
		ranks[3].fail("given this rank up")
	})
}

func TestUnderContinueOnlyARanksOwnErrorFailsTheJob(t *testing.T) {
	t.Parallel()
	for how, fails := range map[string]bool{"error": true, "kill": false, "stop": false} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			var out, errOut bytes.Buffer
			err := launch.Run(t.Context(), launch.Config{
				Ranks: 3, Program: self(t), Recover: launch.RecoverContinue, Timeout: watchdog, Stdout: &out, Stderr: &errOut,
				Env: []string{roleVariable + "=end:" + how, "RAILYARD_TRANSPORTS=tcp", "RAILYARD_PEER_TIMEOUT=2s"},
			})
			if (err != nil) != fails {
				t.Errorf("the job ended with %v:\n%s", err, &errOut)
			}
			wantAll(t, out.String(), "got: ", "peer failed", "rank 2")
			if fails {
				wantAll(t, fmt.Sprint(err), "rank 2", "the mesh is torn")
			}
		})
	}
}

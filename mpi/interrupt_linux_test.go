//go:build amd64 || arm64

package mpi_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/mpi"
)

const interruptedVariable = "MPI_TEST_INTERRUPTED"

func interruptSelf() { _ = syscall.Kill(os.Getpid(), syscall.SIGINT) }

// waitForever blocks in a collective that the last rank never joins.
func waitForever(ctx context.Context, c *mpi.Comm) error {
	if c.Rank() < c.Size()-1 {
		return c.Barrier(ctx)
	}
	<-ctx.Done()
	return ctx.Err()
}

// running is false for a zombie too.
func running(pid int) bool {
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return err == nil
}

// cleanUpInTurn is a rank whose deferred call lasts until the rank before it has exited. before
// is called once all the ranks are there.
func cleanUpInTurn(before func(*mpi.Comm)) func(context.Context, *mpi.Comm) error {
	return func(ctx context.Context, c *mpi.Comm) error {
		pids := make([]int, c.Size())
		if err := mpi.Allgather(ctx, c, []int{os.Getpid()}, pids); err != nil {
			return err
		}
		if err := c.Barrier(ctx); err != nil {
			return err
		}
		defer func() {
			for c.Rank() > 0 && running(pids[c.Rank()-1]) {
				time.Sleep(time.Millisecond)
			}
			fmt.Println("deferred")
		}()
		before(c)
		return waitForever(ctx, c)
	}
}

var interruptedPrograms = map[string]func(context.Context, *mpi.Comm) error{
	"blocked": func(ctx context.Context, c *mpi.Comm) error {
		defer fmt.Println("deferred")
		interruptSelf()
		_, err := mpi.Recv(ctx, c, []int{0}, 0, 0)
		return err
	},
	"returns nil": func(ctx context.Context, c *mpi.Comm) error {
		mpi.Irecv(c, []int{0}, 0, 0)
		interruptSelf()
		<-ctx.Done()
		return nil
	},
	"fails": func(ctx context.Context, _ *mpi.Comm) error {
		interruptSelf()
		<-ctx.Done()
		return errors.New("the disk is full")
	},
	"twice": func(ctx context.Context, _ *mpi.Comm) error {
		interruptSelf()
		<-ctx.Done()
		interruptSelf()
		select {}
	},
	"deaf": func(context.Context, *mpi.Comm) error { interruptSelf(); select {} },
	"its own handler": func(ctx context.Context, c *mpi.Comm) error {
		signal.Reset(os.Interrupt)
		own, stop := signal.NotifyContext(ctx, os.Interrupt)
		interruptSelf()
		<-own.Done()
		stop()
		return c.Barrier(ctx)
	},
	"waits for it": cleanUpInTurn(func(*mpi.Comm) { fmt.Println("ready") }),
	"every rank":   cleanUpInTurn(func(*mpi.Comm) { interruptSelf() }),
	"only one rank": func(ctx context.Context, c *mpi.Comm) error {
		if err := c.Barrier(ctx); err != nil {
			return err
		}
		if c.Rank() == 1 {
			defer fmt.Println("deferred")
			interruptSelf()
		}
		return waitForever(ctx, c)
	},
	"a peer aborts": func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 0 {
			_, err := mpi.Recv(ctx, c, []int{}, 1, 0)
			c.Abort(7)
			return err
		}
		defer fmt.Println("deferred")
		interruptSelf()
		<-ctx.Done()
		ctx = context.WithoutCancel(ctx)
		_ = mpi.Send(ctx, c, []int{}, 0, 0)
		_, err := mpi.Recv(ctx, c, []int{}, 0, 0)
		time.Sleep(50 * time.Millisecond) // for an exit that must not come
		return err
	},
}

// beInterrupted is the rank, in a child. In the test itself it returns the arguments of a child.
func beInterrupted(t *testing.T) []string {
	t.Helper()
	if fn, ok := interruptedPrograms[os.Getenv(interruptedVariable)]; ok {
		mpi.Main(fn)
		os.Exit(0)
	}
	t.Parallel()
	// A shell has its background jobs ignore SIGINT. A child inherits that, but not a handler.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	return []string{"-test.run=^" + t.Name() + "$"}
}

func interruptedEnv(program string, more ...string) []string {
	return append(append(os.Environ(), interruptedVariable+"="+program, "GORACE=atexit_sleep_ms=0"), more...)
}

func expectExit(t *testing.T, cmd *exec.Cmd, code int, output string) {
	t.Helper()
	got, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !regexp.MustCompile(output).Match(got) {
		t.Errorf("got %v and %q, want code %d and %s", err, got, code, output)
	}
}

func TestCtrlCEndsTheContextOfMain(t *testing.T) {
	args := beInterrupted(t)
	for name, want := range map[string]struct {
		code   int
		output string
	}{
		"blocked":         {130, `^deferred\n$`},
		"returns nil":     {130, `^$`},
		"fails":           {130, `^railyard: rank 0: the disk is full\n$`},
		"twice":           {130, `^$`},
		"deaf":            {130, `^railyard: rank 0: interrupted .* watch its context\n$`},
		"its own handler": {0, `^$`},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "deaf" {
				testenv.Long(t)
			}
			cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
			cmd.Env = interruptedEnv(name)
			expectExit(t, cmd, want.code, want.output)
		})
	}
}

func TestCtrlCLetsEveryRankOfRailyardRunCleanUp(t *testing.T) {
	args := beInterrupted(t)
	for _, c := range []struct {
		program  string
		recover  launch.Recovery
		deferred int
		reason   string
	}{
		{"waits for it", launch.RecoverNone, 3, "the job was ended by signal 2"},
		{"every rank", launch.RecoverNone, 3, "interrupted by SIGINT"},
		{"only one rank", launch.RecoverNone, 1, "rank 1.*interrupted by SIGINT"},
		{"only one rank", launch.RecoverReplay, 1, "rank 1.*interrupted by SIGINT"},
	} {
		signals, counted := make(chan os.Signal, 1), make(chan map[string]int)
		reader, stdout := io.Pipe()
		go func() {
			count := make(map[string]int)
			for lines := bufio.NewScanner(reader); lines.Scan(); {
				count[lines.Text()]++
				if lines.Text() == "ready" && count["ready"] == 3 {
					signals <- syscall.SIGINT
				}
			}
			counted <- count
		}()
		var stderr strings.Builder
		err := launch.Run(t.Context(), launch.Config{
			Ranks: 3, Program: os.Args[0], Args: args, Env: interruptedEnv(c.program), Recover: c.recover,
			Grace: time.Minute, Signals: signals, Stdout: stdout, Stderr: &stderr,
		})
		stdout.Close()
		f, failed := errors.AsType[*launch.Failure](err)
		// A rank that had no Ctrl-C may see a peer fail in the moment before its SIGTERM acts.
		noisy := stderr.Len() > 0 && c.deferred == 3
		if count := <-counted; !failed || f.Code != 130 || !regexp.MustCompile(c.reason).MatchString(f.Error()) || count["deferred"] != c.deferred || noisy {
			t.Errorf("%+v: got %v, the lines %v and the errors %q", c, err, count, &stderr)
		}
	}
}

func TestCtrlCLetsEveryRankOfMPICHsMpiexecCleanUp(t *testing.T) {
	args := beInterrupted(t)
	mpiexec, err := exec.LookPath("mpiexec.hydra")
	if err != nil {
		t.Skip("MPICH's mpiexec is not installed")
	}
	cmd := exec.CommandContext(t.Context(), mpiexec, append([]string{"-n", "3", os.Args[0]}, args...)...)
	cmd.Env = interruptedEnv("every rank")
	expectExit(t, cmd, 130, `^(deferred\n){3}$`)
}

func TestAPeersAbortWaitsForAnInterruptedRank(t *testing.T) {
	args := beInterrupted(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	var ranks sync.WaitGroup
	for rank, want := range []struct {
		code   int
		output string
	}{{7, "aborted the job"}, {130, `^deferred\n$`}} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
		cmd.Env = interruptedEnv("a peer aborts", fmt.Sprint("RAILYARD_RANK=", rank), "RAILYARD_SIZE=2",
			"RAILYARD_ROOT="+listener.Addr().String(), "RAILYARD_SECRET=the secret of this test")
		ranks.Go(func() { expectExit(t, cmd, want.code, want.output) })
	}
	ranks.Wait()
}

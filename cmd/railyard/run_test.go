package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A background is a launcher that the test can signal. Every process that it
// starts inherits the write end of a pipe, so the pipe ends with the last of them.
type background struct {
	*exec.Cmd
	stdout  io.ReadCloser
	lines   *bufio.Scanner
	stderr  strings.Builder
	pipe    *os.File
	scratch string
}

func startRun(t *testing.T, env []string, args ...string) *background {
	t.Helper()
	b := &background{Cmd: exec.Command("railyard", append([]string{"run"}, args...)...), scratch: t.TempDir()}
	pipe, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	b.pipe = pipe
	b.ExtraFiles = append(make([]*os.File, 20), held) // above the numbers that the launcher gives out
	b.Env = append(append(os.Environ(), "TMPDIR="+b.scratch, "GORACE=atexit_sleep_ms=0"), env...)
	b.Stderr = &b.stderr
	if b.stdout, err = b.StdoutPipe(); err != nil {
		t.Fatal(err)
	}
	b.lines = bufio.NewScanner(b.stdout)
	if err := b.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = b.Process.Kill()
		pipe.Close()
	})
	return b
}

func (b *background) await(t *testing.T, lines int) {
	t.Helper()
	for range lines {
		if !b.lines.Scan() {
			t.Fatalf("the job ended early: %v: %s", b.Wait(), &b.stderr)
		}
	}
}

// leavesNothing checks the exit code, and that no process or file is left.
func (b *background) leavesNothing(t *testing.T, code int, complaint string) {
	t.Helper()
	_ = b.pipe.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(b.pipe); err != nil {
		t.Fatalf("a process is left: %v", err)
	}
	_ = b.Wait()
	if got := b.ProcessState.ExitCode(); got != code || !strings.Contains(b.stderr.String(), complaint) {
		t.Errorf("got code %d and %q, want %d and %q", got, &b.stderr, code, complaint)
	}
	if left, _ := os.ReadDir(b.scratch); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
}

// stubborn is a rank with a child, and both ignore every polite signal.
const stubborn = `trap "" INT TERM HUP; sleep 300 & echo ready; wait`

func TestNoEndingLeavesAProcess(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			b := startRun(t, nil, "-n", "3", "--grace", "20ms", "sh", "-c", stubborn)
			b.await(t, 3)
			_ = b.Process.Signal(signal)
			b.leavesNothing(t, code, "")
		})
	}
	t.Run("timeout", func(t *testing.T) {
		startRun(t, nil, "-n", "3", "--grace", "20ms", "--timeout", "0.1", "sh", "-c", stubborn).leavesNothing(t, 124, "timed out")
	})
	t.Run("success", func(t *testing.T) {
		startRun(t, nil, "-n", "3", "sh", "-c", "sleep 300 &").leavesNothing(t, 0, "")
	})
	t.Run("closed output", func(t *testing.T) {
		b := startRun(t, nil, "-n", "3", "yes")
		b.await(t, 1)
		b.stdout.Close()
		b.leavesNothing(t, 141, "broken pipe")
	})
}

func TestNoEndingLeavesAReplacement(t *testing.T) {
	// Each rank's first process leaves a child behind, and fails.
	const script = `mkdir "$0/$PMI_RANK" 2>&- && { sleep 300 & exit 3; }; ` + stubborn
	start := func(t *testing.T, flags ...string) *background {
		return startRun(t, nil, append(flags, "-n", "3", "--recover", "replay", "--grace", "20ms", "sh", "-c", script, t.TempDir())...)
	}
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			b := start(t)
			b.await(t, 3)
			_ = b.Process.Signal(signal)
			b.leavesNothing(t, code, "")
		})
	}
	t.Run("timeout", func(t *testing.T) { start(t, "--timeout", "0.1").leavesNothing(t, 124, "timed out") })
	t.Run("no tries", func(t *testing.T) {
		start(t, "--replay-tries", "0").leavesNothing(t, 3, "giving up after 0 replacements")
	})
}

func TestRanksGetTimeToEndUntilASecondInterrupt(t *testing.T) {
	b := startRun(t, nil, "-n", "2", "--grace", "1h", "sh", "-c", `trap "echo saving" INT; echo ready; while :; do sleep 1; done`)
	for range 2 {
		b.await(t, 2)
		_ = b.Process.Signal(syscall.SIGINT)
	}
	b.leavesNothing(t, 130, "railyard: the job was ended by signal 2 (SIGINT)\n")
}

func TestAJobCanBeSuspendedAndResumed(t *testing.T) {
	b := startRun(t, nil, "-n", "1", "sh", "-c", `trap 'echo resumed' CONT; sleep 300 & echo ready; while :; do wait; done`)
	b.await(t, 1)
	_ = b.Process.Signal(syscall.SIGTSTP)
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(b.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || status.Exited() || status.Signaled() {
		t.Fatalf("the launcher did not stop: %v, %v", status, err)
	}
	_ = b.Process.Signal(syscall.SIGCONT)
	b.await(t, 1)
	_ = b.Process.Kill()
	b.leavesNothing(t, -1, "")
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAKilledLauncherLeavesNoBuiltProgram(t *testing.T) {
	source := writeFile(t, "main.go", `package main; import ("os"; "time"); func main() { os.Stdout.WriteString("ready\n"); time.Sleep(5*time.Minute) }`)
	b := startRun(t, nil, "-n", "2", source)
	b.await(t, 2)
	_ = b.Process.Kill()
	b.leavesNothing(t, -1, "")
}

func TestAnInterruptedBuildLeavesNothing(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		started := filepath.Join(t.TempDir(), "started")
		if err := syscall.Mkfifo(started, 0o600); err != nil {
			t.Fatal(err)
		}
		compiler := writeFile(t, "go", "#!/bin/sh\n: >\"$GOTMPDIR/object\"; sleep 300 & : >\"$STARTED\"; wait\n")
		b := startRun(t, []string{"PATH=" + filepath.Dir(compiler) + ":" + os.Getenv("PATH"), "STARTED=" + started}, "-n", "1", t.TempDir())
		if _, err := os.ReadFile(started); err != nil {
			t.Fatal(err)
		}
		_ = b.Process.Signal(signal)
		b.leavesNothing(t, code, "")
	}
}

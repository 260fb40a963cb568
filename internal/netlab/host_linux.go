package netlab

import (
	"bytes"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// A Host is a network namespace. One thread keeps it alive, and the processes
// which that thread starts are born in it.
type Host struct {
	t      testing.TB
	thread int
	calls  chan func()
}

func newHost(t testing.TB) (*Host, error) {
	h := &Host{t: t, calls: make(chan func())}
	entered := make(chan error)
	go h.serve(entered)
	if err := <-entered; err != nil {
		return nil, err
	}
	t.Cleanup(func() { close(h.calls) })
	return h, nil
}

func (h *Host) serve(entered chan<- error) {
	runtime.LockOSThread()
	if h.thread = unix.Gettid(); h.thread == unix.Getpid() {
		// The main thread never ends, and its namespace passes for the process's.
		// While it is held here, the second try gets another.
		defer runtime.UnlockOSThread()
		retry := make(chan error)
		go h.serve(retry)
		entered <- <-retry
		return
	}
	// This thread is never unlocked, so it ends with the goroutine.
	err := unix.Unshare(unix.CLONE_NEWNET)
	if entered <- err; err != nil {
		return
	}
	for call := range h.calls {
		call()
	}
}

// Start starts cmd on the host. It is killed, at the latest, when the test ends.
func (h *Host) Start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	h.calls <- func() { started <- cmd.Start() }
	return <-started
}

// run runs a command on the host, and returns its output.
func (h *Host) run(input, name string, args ...string) []byte {
	h.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(tool(name), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	err := h.Start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		h.t.Fatalf("%v, given %q: %v\n%s", cmd, input, err, &stderr)
	}
	return stdout.Bytes()
}

// ip runs commands of ip(8), one on each line.
func (h *Host) ip(format string, args ...any) {
	h.t.Helper()
	h.run(fmt.Sprintf(format, args...)+"\n", "ip", "-batch", "-")
}

// tool returns the path of a system program, or "" if it is not installed.
func tool(name string) string {
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

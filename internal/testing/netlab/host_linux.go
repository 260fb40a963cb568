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

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// A Host is a network namespace. One thread keeps it alive, and the processes
// which that thread starts are born in it.
type Host struct {
	t      testing.TB
	thread int
	calls  chan func()
}

// NewHost returns a host with only loopback. If this machine cannot make one, it
// ends the test with testenv.Unavailable.
func NewHost(t testing.TB) *Host {
	t.Helper()
	for _, name := range []string{"ip", "ss", "tc", "nft"} {
		if tool(name) == "" {
			testenv.Unavailable(t, name+" is missing: install iproute2 and nftables")
		}
	}
	h := &Host{t: t, calls: make(chan func())}
	entered := make(chan error)
	go h.serve(entered)
	if err := <-entered; err != nil {
		testenv.Unavailable(t, "making a network namespace needs root: "+err.Error())
	}
	t.Cleanup(func() { close(h.calls) })
	h.IP("link set dev lo up")
	return h
}

// Connect joins two hosts by a veth pair, whose ends are down and have no address.
func (h *Host) Connect(name string, other *Host, otherName string) {
	h.t.Helper()
	h.IP("link add name %s type veth peer name %s netns %d", name, otherName, other.thread)
}

func (h *Host) serve(entered chan<- error) {
	runtime.LockOSThread()
	h.thread = unix.Gettid()
	if h.thread == unix.Getpid() {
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
	entered <- err
	if err != nil {
		return
	}
	for call := range h.calls {
		call()
	}
}

// Start starts cmd on the host. It is killed, at the latest, when the test ends.
func (h *Host) Start(cmd *exec.Cmd) (err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	h.Do(func() { err = cmd.Start() })
	return err
}

// Do calls f on the host's thread, so that a socket which it opens is the
// host's. f must not call the host, or end the test.
func (h *Host) Do(f func()) {
	done := make(chan struct{})
	h.calls <- func() {
		defer close(done)
		f()
	}
	<-done
}

// Run runs a command on the host, and returns its output.
func (h *Host) Run(input, name string, args ...string) []byte {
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

// IP runs commands of ip(8), one on each line.
func (h *Host) IP(format string, args ...any) {
	h.t.Helper()
	h.Run(fmt.Sprintf(format, args...)+"\n", "ip", "-batch", "-")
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

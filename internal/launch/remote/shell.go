package remote

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	shellPath = "/bin/sh"
	// grace is how long a shell whose input has ended is waited for. A process that
	// railyard left behind, or a cut network, could keep the session open for good.
	grace = 2 * time.Second
)

// A shell is the local process that leads to a host's sh: ssh, or on this machine sh itself.
// Neither is in the front's process group, which a Ctrl-C would reach.
type shell struct {
	in, out *os.File
	guard   *guard // nil for sh itself, which has cleaning up to do and is never killed
	exited  chan struct{}
	status  string // set before exited is closed
}

func startShell(args []string, local bool, stderr io.Writer) (_ *shell, err error) {
	sh := &shell{exited: make(chan struct{})}
	defer func() {
		if err != nil {
			sh.abandon()
			sh.guard.dismiss()
		}
	}()
	var stdin, stdout *os.File
	if stdin, sh.in, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer stdin.Close()
	if sh.out, stdout, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer stdout.Close()

	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	cmd.WaitDelay = grace / 2
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if !local {
		if sh.guard, err = startGuard(); err != nil {
			return nil, fmt.Errorf("cannot start a guard for ssh: %w", err)
		}
		cmd.SysProcAttr.Pgid = sh.guard.group()
	}
	if err = cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot run %s: %w: check that it is installed on this machine", args[0], err)
	}
	go func() {
		_ = cmd.Wait()
		sh.status = fmt.Sprintf("%s ended with %v", args[0], cmd.ProcessState)
		close(sh.exited)
	}()
	return sh, nil
}

// abandon ends the session at once. The host sees its input end. Its output is closed
// first, so that its answer to that is never taken for the outcome of the session.
func (sh *shell) abandon() {
	sh.out.Close()
	sh.in.Close()
	sh.guard.kill()
}

// finish lets the session end by itself if it soon does, and says how it ended.
func (sh *shell) finish() (status string) {
	defer sh.guard.dismiss()
	defer sh.out.Close()
	sh.in.Close()
	select {
	case <-sh.exited:
		return sh.status
	case <-time.After(grace):
		sh.abandon()
		return "the session did not end"
	}
}

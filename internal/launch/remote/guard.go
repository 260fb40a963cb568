package remote

import (
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// guardScript kills its own process group when its input ends, which happens however the front dies.
// The terminal stops the whole group if a ProxyCommand tries to prompt, and the guard must stay awake.
const guardScript = `trap '' HUP TERM TTIN TTOU; read -r line; kill -s KILL 0`

// A guard leads the process group of one ssh, so that ssh dies with the front. The kernel's
// parent-death signal would miss a ProxyCommand or an ssh under a wrapper, and is Linux's alone.
// A nil guard does nothing.
type guard struct {
	shell *exec.Cmd
	input io.Closer // held open

	mu        sync.Mutex
	dismissed bool // the group's id may be a stranger's now
}

func startGuard() (*guard, error) {
	shell := exec.Command(shellPath, "-c", guardScript, "railyard-guard")
	shell.Env = []string{}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	return &guard{shell: shell, input: input}, nil
}

func (g *guard) group() int { return g.shell.Process.Pid }

func (g *guard) kill() {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.dismissed {
		_ = syscall.Kill(-g.group(), syscall.SIGKILL)
	}
}

// dismiss spares the rest of the group, which may serve a connection that ControlPersist keeps.
func (g *guard) dismiss() {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.dismissed = true
	_ = g.shell.Process.Kill()
	_ = g.shell.Wait()
}

package launch

import (
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// A group is the process group of a rank or of a build: its leader, and all
// that the leader has started.
type group struct {
	leader int
	post   post

	mu    sync.Mutex
	swept bool
}

func guardGroup(leader int, p post) *group {
	p.watch(leader)
	return &group{leader: leader, post: p}
}

// startGuarded starts a command that takes no input, as the leader of a group. A shell
// holds it back until the guard has been told, and drops it if the launcher dies first.
func startGuarded(c *exec.Cmd, p post) (*group, error) {
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	gate, err := c.StdinPipe()
	if err != nil {
		return nil, err
	}
	defer gate.Close()
	if p.input != io.Discard { // or else there is neither a guard nor a shell
		c.Path, c.Args = shellPath, append([]string{shellPath, "-c", `read -r open && exec "$0" "$@"`, c.Path}, c.Args[1:]...)
	}
	if err := c.Start(); err != nil {
		return nil, err
	}
	g := guardGroup(c.Process.Pid, p)
	_, _ = io.WriteString(gate, "\n") // it fails only if the command has ended, which Wait reports
	return g, nil
}

func (g *group) signal(s syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.swept {
		_ = syscall.Kill(-g.leader, s) // it may be empty
	}
}

// signalMember signals one process of the group. If it has none of that id, as when the id is
// from another namespace, it signals them all.
func (g *group) signalMember(pid int, s syscall.Signal) {
	if leader, err := syscall.Getpgid(pid); pid <= 0 || err != nil || leader != g.leader {
		g.signal(s)
		return
	}
	_ = syscall.Kill(pid, s) // it may have ended
}

// sweep kills what is left of the group, and never signals its id again.
func (g *group) sweep() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.swept {
		g.swept = true
		_ = syscall.Kill(-g.leader, syscall.SIGKILL)
		g.post.clear()
	}
}

package guard

import (
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// A Group is the process group of a rank or of a build: its leader, and all
// that the leader has started.
type Group struct {
	Leader int
	post   Post

	mu    sync.Mutex
	swept bool
}

// Guard puts the group of a process that has just been started at the post.
func (p Post) Guard(leader int) *Group {
	p.watch(leader)
	return &Group{Leader: leader, post: p}
}

// Start starts a command that takes no input, as the leader of a group. A shell
// holds it back until the guard has been told, and drops it if the launcher dies first.
func (p Post) Start(c *exec.Cmd) (*Group, error) {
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
	g := p.Guard(c.Process.Pid)
	_, _ = io.WriteString(gate, "\n") // it fails only if the command has ended, which Wait reports
	return g, nil
}

// Signal signals every process of the group.
func (g *Group) Signal(s syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.swept {
		_ = syscall.Kill(-g.Leader, s) // it may be empty
	}
}

// SignalMember signals one process of the group. If it has none of that id, as when the id is
// from another namespace, it signals them all.
func (g *Group) SignalMember(pid int, s syscall.Signal) {
	if leader, err := syscall.Getpgid(pid); pid <= 0 || err != nil || leader != g.Leader {
		g.Signal(s)
		return
	}
	_ = syscall.Kill(pid, s) // it may have ended
}

// Sweep kills what is left of the group, and never signals its id again.
func (g *Group) Sweep() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.swept {
		g.swept = true
		_ = syscall.Kill(-g.Leader, syscall.SIGKILL)
		g.post.clear()
	}
}

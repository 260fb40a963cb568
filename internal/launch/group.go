package launch

import (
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

func (g *group) signal(s syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.swept {
		_ = syscall.Kill(-g.leader, s) // it may be empty
	}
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

// Package guard sees to it that a launcher leaves no process behind, even if it is killed.
package guard

import (
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"syscall"
)

const shellPath = "/bin/sh"

// guardScript reads lines of "POST GROUP" until its input ends, which happens
// however the launcher dies. Then it kills the process group at each of its $1
// posts and removes the directory $2. The second rm is for what a dying compiler
// wrote during the first. A scheduler sends SIGTERM to every process, and the job may outlive that.
const guardScript = `
trap '' TERM
while read -r post group; do eval "at$post=\$group"; done
post=0
while [ $post -lt "$1" ]; do
	eval "group=\$at$post"
	[ -z "$group" ] || kill -s KILL -- "-$group"
	post=$((post + 1))
done
[ -z "$2" ] || command -p rm -rf -- "$2" || command -p rm -rf -- "$2"
`

// A Guard is a process that outlives a launcher which is killed, and cleans up.
// The kernel's parent-death signal cannot do that: it misses the children of
// ranks, removes no file, and is Linux's alone.
//
// It is the shell, because that starts in a millisecond and asks nothing of the
// program that calls Run. Where there is none, the guard does nothing.
type Guard struct {
	shell *exec.Cmd
	input io.Writer
}

// Start starts a guard of so many process groups, and of a directory
// unless that is "".
func Start(posts int, directory string) *Guard {
	shell := exec.Command(shellPath, "-c", guardScript, "railyard-guard", strconv.Itoa(posts), directory)
	shell.Env = []string{}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err != nil || shell.Start() != nil {
		return &Guard{input: io.Discard}
	}
	return &Guard{shell: shell, input: input}
}

// Dismiss ends the guard, which then cleans up nothing.
func (g *Guard) Dismiss() {
	if g.shell != nil {
		_ = g.shell.Process.Kill()
		_ = g.shell.Wait()
	}
}

// A Post is the guard's place for one process group.
type Post struct {
	input  io.Writer
	number int
}

// Post returns one of the posts, from 0.
func (g *Guard) Post(number int) Post { return Post{g.input, number} }

func (p Post) watch(group int) { fmt.Fprintf(p.input, "%d %d\n", p.number, group) }

// clear forgets the group, whose id may then become a stranger's.
func (p Post) clear() { fmt.Fprintf(p.input, "%d\n", p.number) }

package remote

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/internal/launch/hosts"
)

var far = hosts.Host{Name: "far.invalid"}

// TestMain lets the test binary play railyard, at either end.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 2 && os.Args[1] == Subcommand:
		os.Exit(attend())
	case len(os.Args) > 4 && os.Args[1] == "front":
		os.Exit(front(os.Args[2], os.Args[3], os.Args[4:]))
	}
	os.Exit(m.Run())
}

func front(self, host string, ssh []string) int {
	s, err := NewStarter(Errand{Self: self}, ssh)
	if err == nil {
		err = s.Run(context.Background(), hosts.Host{Name: host}, []byte("stay"), os.Stderr)
	}
	fmt.Fprintln(os.Stderr, err)
	return 1
}

// attend does what its payload says.
func attend() int {
	a, err := Receive(os.Stdin, os.Stdout)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer a.Close()
	switch string(a.Payload) {
	case "fail":
		fmt.Fprint(os.Stderr, "half")
		fmt.Fprint(os.Stderr, " a line\nno newline")
		return 255
	case "die":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "stay":
		fmt.Fprintln(os.Stderr, "here")
		<-a.Gone
	case "outlive":
		term := make(chan os.Signal, 1)
		signal.Notify(term, syscall.SIGTERM)
		fmt.Fprintln(os.Stderr, os.Getpid())
		<-a.Gone
		_ = syscall.Kill(0, syscall.SIGHUP)
		fmt.Fprintln(os.Stderr, "nobody reads this")
		_, _ = os.NewFile(witnessFD, "witness").WriteString("alive\n")
		<-term
	default:
		program, _ := os.ReadFile(a.Program)
		fmt.Fprintf(os.Stderr, "%q %q %x %v %v\n", a.Program, program, sha256.Sum256(a.Payload), a.Client, a.Local)
	}
	return 0
}

// A rig has a railyard, a program, a fake ssh, and a TMPDIR that must be empty at the end.
type rig struct {
	*testing.T
	Errand
	Payload  []byte
	dir, tmp string
	// ssh is the script of the fake, which runs in dir.
	ssh string
}

const awkward = "-a b'c\"$HOME`x`\\\n\xff"

func newRig(t *testing.T) *rig {
	r := &rig{T: t, dir: t.TempDir(), tmp: filepath.Join(t.TempDir(), "t m'p\n$x"), ssh: "exec sh"}
	binary, err := os.Executable()
	r.must(err)
	r.must(os.Mkdir(r.tmp, 0o700))
	t.Setenv("TMPDIR", r.tmp)
	t.Setenv("TEST_BINARY", binary)
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	t.Setenv("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.2 22")
	r.Self = r.write("self"+awkward, "#!/bin/sh\nexec \"$TEST_BINARY\" \"$@\"\n")
	r.Program = r.write(awkward, "program")
	t.Cleanup(func() {
		if left := r.leftBehind(); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) leftBehind() []os.DirEntry {
	left, _ := os.ReadDir(r.tmp)
	return left
}

func (r *rig) write(name, text string) string {
	path := filepath.Join(r.dir, name)
	r.must(os.WriteFile(path, []byte(text), 0o700))
	return path
}

// hide has the files copied, since the host cannot run them where they lie.
func (r *rig) hide() {
	r.must(os.Chmod(r.Self, 0o600))
	r.must(os.Chmod(r.Program, 0o600))
}

// tool replaces a command on the host.
func (r *rig) tool(name, script string) {
	r.write(name, "#!/bin/sh\n"+script+"\n")
	r.ssh = `PATH=$PWD:$PATH exec sh`
}

func (r *rig) sshCommand() []string {
	return []string{"sh", "-c", "cd \"$0\"\n" + r.ssh, r.dir}
}

func (r *rig) starter() *Starter {
	s, err := NewStarter(r.Errand, r.sshCommand())
	r.must(err)
	return s
}

func (r *rig) run(h hosts.Host) (string, error) {
	var stderr bytes.Buffer
	err := r.starter().Run(r.Context(), h, r.Payload, &stderr)
	return stderr.String(), err
}

func (r *rig) wantError(err error, words ...string) {
	r.Helper()
	for _, want := range append(words, far.Name) {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			r.Errorf("got %v, want one line with %q", err, want)
		}
	}
}

// writes is a writer that hands over each write.
type writes chan string

func (w writes) Write(p []byte) (int, error) {
	w <- string(p)
	return len(p), nil
}

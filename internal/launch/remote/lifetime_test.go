package remote

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/internal/launch/hosts"
)

// witnessFD is a pipe that every process of a test inherits, so its end says that they have all gone.
const witnessFD = 3

func (r *rig) witness(cmd *exec.Cmd) *bufio.Reader {
	read, write, err := os.Pipe()
	r.must(err)
	defer write.Close()
	r.Cleanup(func() { read.Close() })
	cmd.ExtraFiles = []*os.File{write}
	r.must(cmd.Start())
	return bufio.NewReader(read)
}

func TestAKilledFrontLeavesNothing(t *testing.T) {
	for _, host := range []string{far.Name, "localhost"} {
		t.Run(host, func(t *testing.T) {
			r := newRig(t)
			// This ssh would not end by itself.
			r.ssh = "sh; exec sleep 600"
			if host != far.Name {
				r.hide()
			}
			cmd := exec.Command(os.Getenv("TEST_BINARY"), append([]string{"front", r.Self, host}, r.sshCommand()...)...)
			stderr, err := cmd.StderrPipe()
			r.must(err)
			witness := r.witness(cmd)
			if line, _ := bufio.NewReader(stderr).ReadString('\n'); line != "here\n" {
				t.Errorf("the front said %q", line)
			}
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
			_, _ = io.Copy(io.Discard, witness)
		})
	}
}

func TestTheEndOfTheContextLetsThisMachineCleanUp(t *testing.T) {
	r := newRig(t)
	r.hide()
	r.Payload = []byte("stay")
	ctx, cancel := context.WithCancel(t.Context())
	stderr := make(writes, 8)
	go func() {
		<-stderr
		cancel()
	}()
	if err := r.starter().Run(ctx, hosts.Host{Name: "localhost"}, r.Payload, stderr); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestALostSessionIsNotAnExit(t *testing.T) {
	r := newRig(t)
	r.Payload = []byte("fail")
	r.ssh = `sh | sh -c 'while IFS= read -r l; do case $l in *exit*) exit;; *run) printf "%s\n\000" "$l";; *) printf "%s\n" "$l";; esac; done'`
	if _, err := r.run(far); !errors.Is(err, ErrDisconnected) {
		t.Error(err)
	}
}

func TestRailyardOutlivesItsConnection(t *testing.T) {
	r := newRig(t)
	r.hide()
	r.Payload = []byte("outlive")
	// The test is sshd here, whose pipes break at a hang-up.
	cmd := exec.Command("sh")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, in, _ := os.Pipe()
	out, stdout, _ := os.Pipe()
	cmd.Stdin, cmd.Stdout = stdin, stdout
	stderr, err := cmd.StderrPipe()
	r.must(err)
	witness := r.witness(cmd)
	stdin.Close()
	stdout.Close()
	go func() { _, _ = newSession(r.starter(), in, out, false, r.Payload).converse(func() {}) }()
	pid := 0
	for lines := bufio.NewScanner(stderr); pid == 0 && lines.Scan(); {
		pid, _ = strconv.Atoi(lines.Text())
	}
	stderr.Close()
	out.Close()
	in.Close()

	if line, _ := witness.ReadString('\n'); line != "alive\n" {
		t.Fatal("railyard died with its connection")
	}
	left := r.leftBehind()
	if len(left) != 1 || !strings.HasPrefix(left[0].Name(), "railyard.") {
		t.Errorf("TMPDIR holds %v", left)
	} else if info, err := os.Stat(filepath.Join(r.tmp, left[0].Name())); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the directory is not private: %v, %v", info, err)
	}
	r.must(syscall.Kill(pid, syscall.SIGTERM))
	r.must(cmd.Wait())
}

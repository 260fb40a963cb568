package remote

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/hosts"
)

func TestFilesAreUsedWhereTheyLie(t *testing.T) {
	r := newRig(t)
	r.Payload = bytes.Repeat([]byte("\x00secret\n"), maxPayload/8)
	r.ssh = `echo "$*" >args; echo banner >&2; printf '%20000s' chatter; TMPDIR=/nonexistent exec sh`
	got, err := r.run(hosts.Host{Name: "::1", User: "me", Port: 2222})
	want := fmt.Sprintf("%q \"program\" %x 192.0.2.1 false\n", r.Program, sha256.Sum256(r.Payload))
	if err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
	args, _ := os.ReadFile(filepath.Join(r.dir, "args"))
	if string(args) != "-T -o BatchMode=yes -o ConnectTimeout=10 -l me -p 2222 -- ::1 sh\n" {
		t.Errorf("ssh got %s", args)
	}
}

func TestMissingFilesAreCopied(t *testing.T) {
	r := newRig(t)
	r.hide()
	got, err := r.run(far)
	var path, content string
	_, _ = fmt.Sscanf(got, "%q %q", &path, &content)
	if err != nil || !strings.HasPrefix(path, r.tmp) || filepath.Base(path) != awkward || content != "program" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnotherProgramAtThePathIsNeitherRunNorOverwritten(t *testing.T) {
	r := newRig(t)
	s := r.starter()
	s.program.path = r.write("ours", "program")
	r.write(awkward, "another")
	var got strings.Builder
	r.must(s.Run(t.Context(), far, r.Payload, &got))
	theirs, _ := os.ReadFile(r.Program)
	if !strings.Contains(got.String(), ` "program" `) || string(theirs) != "another" {
		t.Errorf("got %q, and the host's file holds %q", &got, theirs)
	}
}

func TestThisMachineNeedsNoSSH(t *testing.T) {
	r := newRig(t)
	r.ssh, r.Program = "exit 1", ""
	name, _ := os.Hostname()
	for _, name := range []string{"LocalHost", "127.0.0.2", "::1", name} {
		got, err := r.run(hosts.Host{Name: name})
		if err != nil || !strings.HasPrefix(got, `"" `) || !strings.HasSuffix(got, "invalid IP true\n") {
			t.Errorf("%s gave %q, %v", name, got, err)
		}
	}
}

func TestExitCodesComeBack(t *testing.T) {
	for payload, want := range map[string]int{"fail": 255, "die": 137} {
		t.Run(payload, func(t *testing.T) {
			r := newRig(t)
			r.hide()
			r.Payload = []byte(payload)
			stderr := make(writes, 10)
			err := r.starter().Run(t.Context(), far, r.Payload, stderr)
			if exit, ok := errors.AsType[*ExitError](err); !ok || exit.Code != want {
				t.Fatalf("got %v, want code %d", err, want)
			}
			if payload == "fail" && (len(stderr) != 2 || <-stderr != "half a line\n" || <-stderr != "no newline\n") {
				t.Error("stderr did not come in whole lines")
			}
		})
	}
}

func TestAnotherPlatformUsesItsOwnFiles(t *testing.T) {
	r := newRig(t)
	r.tool("uname", "echo Plan9 mips")
	r.tool("railyard", `exec "$TEST_BINARY" "$@"`)
	r.Self, r.Program = r.write("foreign", "not for mips"), r.write("program", "program")
	got, err := r.run(far)
	if err != nil || !strings.HasPrefix(got, fmt.Sprintf("%q", r.Program)) {
		t.Errorf("got %q, %v", got, err)
	}
	r.hide()
	_, err = r.run(far)
	r.wantError(err, "Plan9 mips", "build the program there")
}

func TestFailedStartsSayWhy(t *testing.T) {
	for name, c := range map[string]struct {
		setUp func(*rig)
		want  []string
	}{
		"denied": {
			func(r *rig) { r.ssh = `printf 'a\033\r\nme: Permission denied (publickey).\r\n' >&2; exit 255` },
			[]string{"a; me: Permission denied (publickey).", "ssh-copy-id"},
		},
		"wordless":  {func(r *rig) { r.ssh = "exit 3" }, []string{"exit status 3", "echo uname | ssh"}},
		"no TMPDIR": {func(r *rig) { r.ssh = "TMPDIR=/nonexistent exec sh" }, []string{"/nonexistent", "set TMPDIR"}},
		"full":      {func(r *rig) { r.tool("head", "echo No space left >&2; exit 1") }, []string{"No space left", "set TMPDIR"}},
		"noexec":    {func(r *rig) { r.tool("chmod", "") }, []string{"noexec"}},
		"damaged":   {func(r *rig) { r.tool("head", "echo other") }, []string{"wrong SHA-256"}},
		"old":       {func(r *rig) { r.write("self"+awkward, "echo unknown command >&2; exit 2") }, []string{"did not start: unknown command"}},
		"newer":     {func(r *rig) { r.write("self"+awkward, "echo @railyard send-errand-99; read x") }, []string{"another version"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c.setUp(r)
			r.hide()
			_, err := r.run(far)
			r.wantError(err, c.want...)
			if _, ok := errors.AsType[*ExitError](err); ok {
				t.Error("it counts as an exit")
			}
		})
	}
}

func TestAFileThatChangesEndsTheCopyAndLeavesNothing(t *testing.T) {
	r := newRig(t)
	r.hide()
	s := r.starter()
	r.write(awkward, "short")
	r.wantError(s.Run(t.Context(), far, r.Payload, io.Discard), "changed while")
}

func TestBadErrandsAndHostsAreRefused(t *testing.T) {
	r := newRig(t)
	for _, e := range []Errand{{Self: r.dir}, {Self: r.Self, Program: r.Self + "x"}} {
		if _, err := NewStarter(e, nil); err == nil {
			t.Errorf("accepted %q and %q", e.Self, e.Program)
		}
	}
	if _, err := r.run(hosts.Host{Name: "-v"}); err == nil {
		t.Error("accepted an option as a host")
	}
	s, err := NewStarter(r.Errand, []string{filepath.Join(r.dir, "no-ssh")})
	r.must(err)
	r.wantError(s.Run(t.Context(), far, r.Payload, io.Discard), "cannot run", "no-ssh")
	for _, input := range []string{"", "some other input\n"} {
		if _, err := Receive(strings.NewReader(input), io.Discard); err == nil {
			t.Errorf("received %q", input)
		}
	}
}

func TestAHostThatNeverAnswersIsGivenUp(t *testing.T) {
	for _, ssh := range []string{"exec sleep 60", "exec yes"} {
		r := newRig(t)
		r.ssh = ssh
		s := r.starter()
		s.patience = 20 * time.Millisecond
		r.wantError(s.Run(t.Context(), far, r.Payload, io.Discard), "fell silent")
	}
}

func TestLoginsAreLimitedAndRunningHostsAreNot(t *testing.T) {
	r := newRig(t)
	r.Payload = []byte("stay")
	r.ssh = "mkdir login || exit; sleep 0.01; rmdir login; exec sh"
	s := r.starter()
	s.logins, s.loginTurn = make(chan struct{}, 1), time.Hour
	ctx, cancel := context.WithCancel(t.Context())
	var all sync.WaitGroup
	stderr := make(writes, 8)
	for range 4 {
		all.Go(func() {
			if err := s.Run(ctx, far, r.Payload, stderr); !errors.Is(err, context.Canceled) {
				t.Error(err)
				stderr <- ""
			}
		})
	}
	for range 4 {
		<-stderr
	}
	cancel()
	all.Wait()
}

func TestADeadHostGivesUpItsTurn(t *testing.T) {
	r := newRig(t)
	r.ssh = `if mkdir first; then exec sleep 60; fi; exec sh`
	s := r.starter()
	s.logins, s.loginTurn = make(chan struct{}, 1), time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	for range 2 {
		go func() { ended <- s.Run(ctx, far, r.Payload, io.Discard) }()
	}
	if err := <-ended; err != nil {
		t.Error(err)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

package store

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// The variables that give a process its part, and the directory of the owner's job.
const partVariable, sharedVariable = "TEST_PART", "TEST_SHARED_DIR"

func TestAColleagueReadsADirectoryThatIsSharedWithTheGroup(t *testing.T) {
	if part := os.Getenv(partVariable); part != "" {
		playPart(t, part, os.Getenv(sharedVariable))
		return
	}
	if os.Geteuid() != 0 {
		testenv.Unavailable(t, "only root can run processes as two other users")
	}
	const owner, colleague, project = 61001, 61002, 61000
	root, err := os.MkdirTemp("", "railyard-shared") //nolint:usetesting // other users cannot enter those of t
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(root)
	self, scratch := filepath.Join(root, "test"), filepath.Join(root, "tmp")
	program, err := os.ReadFile("/proc/self/exe")
	syscall.ForkLock.RLock() // a child that had the file open would keep it from being run
	err = errors.Join(err, os.WriteFile(self, program, 0o700))
	syscall.ForkLock.RUnlock()
	if err = errors.Join(err, os.Chmod(root, 0o755), os.Chmod(self, 0o755), os.Mkdir(scratch, 0o700), os.Chmod(scratch, 0o777|fs.ModeSticky)); err != nil {
		t.Fatal(err)
	}
	for mode, part := range map[fs.FileMode]string{0o750 | fs.ModeSetgid: "reads", 0o770: "reads", 0o755: "is refused"} {
		dir := filepath.Join(root, mode.String())
		if err := errors.Join(os.Mkdir(dir, 0o700), os.Chown(dir, owner, project), os.Chmod(dir, mode)); err != nil {
			t.Fatal(err)
		}
		as := func(user uint32, part string) {
			cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
			cmd.Dir, cmd.Env = root, append(os.Environ(), partVariable+"="+part, sharedVariable+"="+dir, "TMPDIR="+scratch, "GORACE=atexit_sleep_ms=0")
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user, Groups: []uint32{project}}}
			if out, err := cmd.CombinedOutput(); errors.Is(err, syscall.ENOEXEC) {
				t.Skip("this test cannot start itself under an emulator")
			} else if err != nil {
				t.Fatalf("in a directory of mode %v, the user who %s: %v\n%s", mode, part, err, out)
			}
		}
		as(owner, "saves")
		as(colleague, part)
	}
}

func playPart(t *testing.T, part, shared string) {
	j := newJob(t, "ab", XOR).with(nil)
	j.cfg.Dir, j.cfg.Cache = filepath.Join(shared, "job"), filepath.Join(os.TempDir(), "cache"+filepath.Base(shared))
	if part == "saves" {
		syscall.Umask(0o022)
		if info, err := os.Stat(shared); err == nil && info.Mode()&0o007 == 0 {
			syscall.Umask(0o027) // so that only the group can let the colleague in
		}
		j.run(then(saving(3), flushing, saving(1)))
		return
	}
	heir := j.heir()
	heir.cfg.Dir = t.TempDir()
	if part == "is refused" {
		heir.fails(restoring(), fs.ErrPermission)
		return
	}
	heir.expect(3) // the owner's caches are not shared
	a := Archive{Dir: j.cfg.Dir}
	if list, err := a.List(t.Context()); err != nil || len(list) != 1 || list[0].Problem != "" {
		t.Fatalf("%+v, %v", list, err)
	}
	c, err := a.Open(t.Context(), Newest)
	if err != nil {
		t.Fatal(err)
	}
	paths, err := c.Extract(t.Context(), t.TempDir(), func(int, FileInfo) bool { return true })
	if err = errors.Join(err, c.Close(t.Context())); err != nil || len(paths) == 0 {
		t.Fatal(paths, err)
	}
}

package step

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// task returns a step that is closed with the test, and that does not linger.
func task(t *testing.T, env ...string) *Step {
	t.Helper()
	s, err := Detect(t.Context(), variables(env...))
	if s == nil {
		t.Fatalf("there is no step: %v", err)
	}
	t.Cleanup(func() {
		s.linger = 0
		s.Close()
	})
	return s
}

// srunTask returns one of two tasks.
func srunTask(t *testing.T, home string, index int, env ...string) *Step {
	t.Helper()
	return task(t, slurmTask, fmt.Sprintf("HOME=%s SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=%d", home, index), strings.Join(env, " "))
}

// share has task 0 give the invitation, or another task expect it.
func share(t *testing.T, s *Step, invitation string) {
	t.Helper()
	var given []byte
	if s.Index == 0 {
		given = []byte(invitation)
	}
	if got, err := s.Share(t.Context(), given); err != nil || !bytes.Equal(got, []byte(invitation)) {
		t.Errorf("task %d got %.40q, not %.40q: %v", s.Index, got, invitation, err)
	}
}

// inBackground runs f, and returns a function that waits for it.
func inBackground(f func()) (wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return func() { <-done }
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%q is not in the error: %v", text, err)
		}
	}
}

// refusal returns why a task does not take what is there now.
func refusal(t *testing.T, s *Step) error {
	s.file.patience = 0
	_, err := s.Share(t.Context(), nil)
	return err
}

var longest = strings.Repeat("\x00 =\n", MaxInvitation/4)

func TestAFileCarriesTheInvitationAndIsRemoved(t *testing.T) {
	home := t.TempDir()
	first, second := srunTask(t, home, 0), srunTask(t, home, 1)
	wait := inBackground(func() { share(t, second, longest) })
	share(t, first, longest)
	wait()
	for path, want := range map[string]os.FileMode{first.file.path(): 0o600, first.file.dir: 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s should have mode %o: %v, %v", path, want, info, err)
		}
	}
	second.Close()
	first.Close()
	first.Close()
	if left, err := os.ReadDir(first.file.dir); len(left) != 0 || err != nil {
		t.Errorf("%v is left: %v", left, err)
	}
}

func TestTheFileOutlastsAFirstTaskThatEndsAtOnce(t *testing.T) {
	home := t.TempDir()
	first := srunTask(t, home, 0)
	first.linger = time.Hour
	share(t, first, "hello")
	wait := inBackground(first.Close)
	share(t, srunTask(t, home, 1), "hello")
	wait()
}

func TestATasksNextLauncherDoesNotTakeTheOldInvitation(t *testing.T) {
	home := t.TempDir()
	share(t, srunTask(t, home, 0), "old") // which stays, as if its launcher were slow or killed
	share(t, srunTask(t, home, 1), "old")
	wantError(t, refusal(t, srunTask(t, home, 1)), "an earlier railyard run of this task")

	next := srunTask(t, home, 1)
	wait := inBackground(func() { share(t, next, "new") })
	share(t, srunTask(t, home, 0), "new")
	wait()
}

func TestAHomeThatIsNotSharedIsExplained(t *testing.T) {
	share(t, srunTask(t, t.TempDir(), 0), "hello")
	fixes := []string{"task 1 of the 2", "home directory must be shared", "srun --mpi=pmi2", "--root and --secret-file"}
	wantError(t, refusal(t, srunTask(t, t.TempDir(), 1)), fixes...)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := srunTask(t, t.TempDir(), 1).Share(ctx, nil)
	wantError(t, err, fixes...)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the cause is lost: %v", err)
	}
}

func TestAFileThatCannotBeTrustedIsRefused(t *testing.T) {
	longAgo := time.Now().Add(-2 * leftoverAge)
	for want, spoil := range map[string]func(*homeFile) error{
		"open to other users (mode 0640)": func(f *homeFile) error { return os.Chmod(f.path(), 0o640) },
		"open to other users (mode 0755)": func(f *homeFile) error { return os.Chmod(f.dir, 0o755) },
		"is not an invitation":            func(f *homeFile) error { return os.Truncate(f.path(), 3) },
		"has not appeared":                func(f *homeFile) error { return os.Chtimes(f.path(), longAgo, longAgo) },
		"symbolic links": func(f *homeFile) error {
			return errors.Join(os.Rename(f.path(), f.path()+"2"), os.Symlink(f.path()+"2", f.path()))
		},
		"belongs to another user": func(f *homeFile) error {
			f.owner++
			return nil
		},
	} {
		home := t.TempDir()
		share(t, srunTask(t, home, 0), "hello")
		second := srunTask(t, home, 1)
		if err := spoil(second.file); err != nil {
			t.Fatal(err)
		}
		wantError(t, refusal(t, second), want)
	}
}

func TestOnlyOldFilesAreSwept(t *testing.T) {
	home := t.TempDir()
	old, recent := srunTask(t, home, 0, "SLURM_JOB_ID=1"), srunTask(t, home, 0, "SLURM_JOB_ID=2")
	share(t, old, "old")
	share(t, recent, "recent")
	longAgo := time.Now().Add(-2 * leftoverAge)
	if err := os.Chtimes(old.file.path(), longAgo, longAgo); err != nil {
		t.Fatal(err)
	}
	share(t, srunTask(t, home, 0), "new")
	if left, _ := filepath.Glob(filepath.Join(old.file.dir, "*")); len(left) != 2 || left[0] != recent.file.path() {
		t.Errorf("the files are %v", left)
	}
}

func TestShareRefusesMisuse(t *testing.T) {
	s := srunTask(t, t.TempDir(), 0)
	_, err := s.Share(t.Context(), make([]byte, MaxInvitation+1))
	wantError(t, err, "too long")
	share(t, s, "hello")
	_, err = s.Share(t.Context(), nil)
	wantError(t, err, "already")
}

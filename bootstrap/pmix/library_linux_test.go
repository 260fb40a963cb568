package pmix

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"
)

func TestOnlyThisImportMakesAProgramDynamic(t *testing.T) {
	for pkg, want := range map[string]bool{"../../mpi": false, ".": true} {
		list := exec.CommandContext(t.Context(), "go", "list", "-deps", pkg)
		list.Env = append(os.Environ(), "CGO_ENABLED=0")
		imports, err := list.Output()
		if got := strings.Contains(string(imports), "purego"); err != nil || got != want {
			t.Errorf("%s imports purego: %v, %v", pkg, got, err)
		}
	}
}

func TestStructuresHaveTheSizesOfTheStandardABI(t *testing.T) {
	got := [...]uintptr{unsafe.Sizeof(proc{}), unsafe.Sizeof(value{}), unsafe.Sizeof(bytesValue{}), unsafe.Sizeof(info{})}
	if want := [...]uintptr{260, 32, 32, 552}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAMissingLibraryNamesTheFix(t *testing.T) {
	absent := filepath.Join(t.TempDir(), soname)
	if _, err := load([]string{absent}); err == nil || !strings.Contains(err.Error(), "LD_LIBRARY_PATH") || !strings.Contains(err.Error(), absent) {
		t.Errorf("got %v", err)
	}
}

func TestTheLaunchersLibraryIsFoundInItsMap(t *testing.T) {
	const maps = `55d0-55d1 r--p 00000000 fe:00 12   /usr/bin/mpirun
7f00-7f01 rw-p 00000000 00:00 0
7f01-7f02 r--p 00000000 fe:00 13   /old/libpmix.so.2.6.1 (deleted)
7f02-7f03 r--p 00000000 fe:00 14   /opt/open mpi/lib/libpmix.so.2.6.2
`
	if got := mappedLibrary(maps); got != "/opt/open mpi/lib/libpmix.so.2.6.2" {
		t.Errorf("got %q", got)
	}
	if got := parentOf(os.Getpid()); got != os.Getppid() {
		t.Errorf("the parent is %d, not %d", os.Getppid(), got)
	}
}

func TestARankIsJoinedOnce(t *testing.T) {
	t.Setenv(takenVariable, "")
	t.Setenv("PMIX_NAMESPACE", "outer")
	if first, second := claim(), claim(); first != nil || !errors.Is(second, errTaken) {
		t.Errorf("got %v and then %v", first, second)
	}
	t.Setenv("PMIX_NAMESPACE", "inner")
	if err := claim(); err != nil {
		t.Errorf("under another launcher: %v", err)
	}
}

func TestACallThatHangsEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	release := make(chan struct{})
	defer close(release)
	s := new(store)
	err := s.call(ctx, "Fence", func() error {
		cancel()
		<-release
		return nil
	})
	if later := s.Finalize(t.Context()); !errors.Is(err, context.Canceled) || !errors.Is(later, err) {
		t.Errorf("got %v and then %v", err, later)
	}
}

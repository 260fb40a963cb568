package output

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func begun(t *testing.T) *File {
	t.Helper()
	f := &File{Path: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(f.Close)
	if _, err := f.Begin(); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestAFailedWriteIsNotForgotten(t *testing.T) {
	f := begun(t)
	good := f.file
	var err error
	f.file, err = os.Open(f.Path) // it cannot be written to
	if err != nil {
		t.Fatal(err)
	}
	_, first := f.Write([]byte("lost\n"))
	f.file.Close()
	f.file = good
	_, second := f.Write([]byte("next\n"))
	_, marking := f.Mark()
	for _, err := range []error{first, second, marking} {
		if !errors.Is(err, syscall.EBADF) {
			t.Errorf("got %v", err)
		}
	}
}

func TestWhatIsHeldIsLimited(t *testing.T) {
	f := &File{Path: filepath.Join(t.TempDir(), "log")}
	_, writing := f.Write(make([]byte, MaxHeld+1))
	if _, err := f.Begin(); writing == nil || !errors.Is(err, writing) {
		t.Errorf("Write gave %v, and Begin %v", writing, err)
	}
}

func TestAChangeInPlaceIsNotCopied(t *testing.T) {
	f := begun(t)
	_, writing := f.Write([]byte("one"))
	mark, marking := f.Mark()
	if err := errors.Join(writing, marking, os.WriteFile(f.Path, []byte("two"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := f.CopyTo(io.Discard, mark); err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %v", err)
	}
}

func TestWritesGoOnDuringASave(t *testing.T) {
	f := begun(t)
	var writers sync.WaitGroup
	for range 3 {
		writers.Go(func() {
			for range 200 {
				if _, err := f.Write([]byte("line\n")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 5 {
		mark, err := f.Mark()
		if err = errors.Join(err, f.CopyTo(io.Discard, mark), f.Sync()); err != nil || mark.Length%5 != 0 {
			t.Errorf("the mark is %v, with %v", mark, err)
		}
	}
	writers.Wait()
}

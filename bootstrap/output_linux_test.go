package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/pmi"
)

// lastWordsVariable makes the test binary a rank that prints to this descriptor
// and aborts.
const (
	lastWordsVariable = "TEST_LAST_WORDS_TO"
	lastWords         = "the reason for the abort"
)

func sayLastWords(t *testing.T, fd int) {
	b, err := Detect(t.Context(), os.LookupEnv)
	if err != nil {
		t.Fatal(err)
	}
	_, err = unix.Write(fd, []byte(lastWords))
	if err := errors.Join(err, b.Abort(7, "")); err != nil {
		t.Fatal(err)
	}
}

func newPipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

// startUnderPMI starts a job of one, and returns the outcome of serving it.
func startUnderPMI(t *testing.T, cmd *exec.Cmd) <-chan error {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	launcher, rank := os.NewFile(uintptr(fds[0]), "launcher"), os.NewFile(uintptr(fds[1]), "rank")
	defer rank.Close()
	cmd.ExtraFiles = []*os.File{rank}
	cmd.Env = append(cmd.Environ(), "PMI_FD=3", "PMI_RANK=0", "PMI_SIZE=1")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's end kills it
	served := make(chan error, 1)
	go func() {
		defer launcher.Close()
		served <- pmi.NewServer(1).Serve(launcher)
	}()
	return served
}

func TestAnAbortDoesNotOvertakeTheOutput(t *testing.T) {
	if fd, err := strconv.Atoi(os.Getenv(lastWordsVariable)); err == nil {
		sayLastWords(t, fd)
		return
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, fd := range []int{unix.Stdout, unix.Stderr} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		r, w := newPipe(t)
		cmd := exec.CommandContext(ctx, self, "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), fmt.Sprint(lastWordsVariable, "=", fd))
		if fd == unix.Stdout {
			cmd.Stdout = w
		} else {
			cmd.Stderr = w
		}
		served := startUnderPMI(t, cmd)
		w.Close()

		// This launcher takes one byte, and is then slow to read on.
		var output strings.Builder
		if _, err := io.CopyN(&output, r, 1); err != nil {
			t.Fatal(err)
		}
		select {
		case err := <-served:
			t.Errorf("descriptor %d: the launcher got %q while output was unread", fd, err)
			continue
		case <-time.After(100 * time.Millisecond):
		}
		if _, err := io.Copy(&output, r); err != nil || !strings.HasPrefix(output.String(), lastWords) {
			t.Errorf("descriptor %d: the rank printed %q: %v", fd, &output, err)
		}
		if abort, ok := errors.AsType[*pmi.AbortError](<-served); !ok || abort.Code != 7 {
			t.Errorf("descriptor %d: the abort was %v", fd, abort)
		}
	}
}

func TestOutputThatNobodyReadsIsNotAwaitedForEver(t *testing.T) {
	r, w := newPipe(t)
	file, err := os.Create(t.TempDir() + "/output")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := io.WriteString(io.MultiWriter(w, file), lastWords); err != nil {
		t.Fatal(err)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil { // so that it too has bytes to be read
		t.Fatal(err)
	}
	timesOut := func(f *os.File, limit time.Duration) bool {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		awaitRead(ctx, int(f.Fd()))
		return ctx.Err() != nil
	}
	if !timesOut(w, 10*time.Millisecond) {
		t.Error("a pipe with an idle reader was not awaited")
	}
	r.Close()
	if timesOut(w, time.Minute) {
		t.Error("a pipe with no reader was awaited")
	}
	if timesOut(file, time.Minute) {
		t.Error("a file was awaited")
	}
}

package launch

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/launch/console"
)

func TestARestartedJobGetsItsInputAgain(t *testing.T) {
	name := filepath.Join(t.TempDir(), "input")
	pipe, feed, err := os.Pipe()
	if err == nil {
		defer pipe.Close()
		_, err = feed.WriteString("hello\n")
	}
	if err := errors.Join(err, feed.Close(), os.WriteFile(name, []byte("skipped hello\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(name)
	if err == nil {
		defer file.Close()
		_, err = file.Seek(8, io.SeekStart)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, input := range []io.Reader{file, pipe, strings.NewReader("hello\n")} {
		c := shell(1, `echo "$RAILYARD_LAUNCHER_RESTARTS:$(cat)"; [ "$RAILYARD_LAUNCHER_RESTARTS" = 2 ]`)
		c.Stdin, c.Recover, c.Restarts = input, RecoverRestart, 2
		launch(t, c).prints(t, "0:hello", "1:hello", "2:hello")
	}
}

func TestAJobThatHasReadTooMuchIsNotRestarted(t *testing.T) {
	c := shell(1, `cat >/dev/null; exit 3`)
	c.Stdin, c.Recover, c.Restarts = strings.NewReader(strings.Repeat("x", console.MaxTape+1)), RecoverRestart, 2
	launch(t, c).fails(t, 3, "rank 0 exited with code 3; the job is not started again, since it has read over 64 MiB of an input that cannot be rewound")
}

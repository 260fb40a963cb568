package s3_test

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/s3lab"
)

// A shell runs the command, with a secret in the URL that nothing may print.
type shell struct {
	t                 *testing.T
	railyard, counter string
	dir               string
}

const secret = "hush-hush"

func (s shell) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), s.railyard, args...)
	cmd.Env = append(os.Environ(), "RAILYARD_CKPT_DIR="+s.dir)
	return cmd
}

// expect runs the command, which must exit with a code and print some words.
func (s shell) expect(code int, line string, words ...string) {
	s.t.Helper()
	cmd := s.command(strings.Fields(strings.ReplaceAll(line, "COUNTER", s.counter))...)
	out, err := cmd.CombinedOutput()
	lacks := func(w string) bool { return !strings.Contains(string(out), w) }
	if cmd.ProcessState.ExitCode() != code || slices.ContainsFunc(words, lacks) || !lacks(secret) {
		s.t.Fatalf("railyard %s: %v; want code %d and %q, and no secret in:\n%s", line, err, code, words, out)
	}
}

func TestObjectsServeJobsAndTheCommand(t *testing.T) {
	t.Parallel()
	s3lab.Run(t, func(t *testing.T, lab *s3lab.Lab) {
		bin := t.TempDir()
		build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", bin, "../../../cmd/railyard", "./testdata/counter")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		start := func(t *testing.T) shell {
			t.Parallel()
			url := lab.NewBucket(t).URL("job7", "lease=3s", "awssdk="+secret)
			return shell{t, filepath.Join(bin, "railyard"), filepath.Join(bin, "counter"), url}
		}
		for _, mode := range []string{"restart", "replay"} {
			t.Run(mode, func(t *testing.T) {
				s := start(t)
				s.expect(0, "run -n 3 --timeout 120 --recover "+mode+" COUNTER 5 2", "from 0", "from 2", "to 5")
			})
		}
		t.Run("tools", func(t *testing.T) { useTools(start(t)) })
		t.Run("halt", func(t *testing.T) { haltAJob(start(t)) })
	})
}

func useTools(s shell) {
	cache := s.t.TempDir()
	s.expect(0, "ckpt ls", "WHERE")
	s.expect(137, "run -n 2 --nodes a,b --ckpt-flush 0 --ckpt-cache "+cache+" COUNTER 5 3", "from 0")
	s.expect(0, "ckpt scavenge --cache "+cache, "checkpoint 3 was copied to s3://bucket-")
	s.expect(0, "run -n 3 --ckpt-dir "+s.dir+" COUNTER 6", "from 3", "to 6")
	s.expect(0, "ckpt show", "step")
	s.expect(0, "ckpt verify", "checkpoint 6: ok", "checkpoint 5: ok")
	s.expect(0, "ckpt repair", "checkpoint 6: ok")
	s.expect(0, "ckpt extract --to "+s.t.TempDir())
	s.expect(0, "ckpt prune --keep 1", "removed s3://bucket-", "/job7/ckpt-00000005-")
	s.expect(1, "ckpt show --id 5")
	s.expect(0, "ckpt halt", "no job has s3://bucket-")
	s.expect(0, "run -n 1 COUNTER 7", "ignoring a request to halt", "from 6", "to 7")
	s.expect(1, "ckpt ls "+s.dir+"&colour="+secret, `unknown query parameter "colour"`)
}

func haltAJob(s shell) {
	job := s.command("run", "-n", "2", "--timeout", "120", s.counter, "1000000")
	out, err := job.StdoutPipe()
	if err := errors.Join(err, job.Start()); err != nil {
		s.t.Fatal(err)
	}
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "from 0\n" {
		s.t.Fatalf("the job said %q, %v", line, err)
	}
	s.expect(1, "run -n 2 COUNTER 1", "in use by a live job")
	s.expect(1, "ckpt prune", "in use by a live job")
	s.expect(0, "ckpt halt")
	_, _ = io.Copy(io.Discard, out)
	if err := job.Wait(); job.ProcessState.ExitCode() != ckpt.ExitHalted {
		s.t.Fatalf("the job ended with %v", err)
	}
	s.expect(0, "ckpt verify", ": ok")
}

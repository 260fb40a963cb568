package recovery

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch"
)

// patience bounds every wait. It is no measure of speed.
const patience = 3 * time.Minute

const ranks = 4

var programs string

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "railyard-recovery-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programs)
	if out, err := exec.Command("go", "build", "-o", programs, "../../../examples/heat", "../../../examples/farm").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building the examples: %v\n%s", err, out))
	}
	m.Run()
}

// An example is a program, and the line of its output that is its result.
type example struct {
	name   string
	args   []string
	result *regexp.Regexp
}

var (
	heat = example{"heat", []string{"-size", "320", "-tolerance", "0", "-iterations", "3000"}, regexp.MustCompile(`digest \w+`)}
	farm = example{"farm", []string{"-tasks", "80"}, regexp.MustCompile(`\d+ primes below \d+`)}
)

func (e example) path() string { return filepath.Join(programs, e.name) }

// A transcript is a job's output so far.
type transcript struct {
	mu    sync.Mutex
	text  []byte
	times []time.Time // of each line
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.times = append(t.times, slices.Repeat([]time.Time{time.Now()}, bytes.Count(p, []byte("\n")))...)
	return len(p), nil
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}

// when returns the time of the first line that has some text, or the zero time.
func (t *transcript) when(text string) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := bytes.Index(t.text, []byte(text))
	if line := bytes.Count(t.text[:max(at, 0)], []byte("\n")); at >= 0 && line < len(t.times) {
		return t.times[line]
	}
	return time.Time{}
}

// A job is a run of the launcher.
type job struct {
	testing.TB
	example
	transcript
	dir   string
	ended chan struct{}
	err   error // once it has ended
}

// start runs an example under replay. Each rank notes its process id first.
func start(t testing.TB, e example, change func(*launch.Config), env ...string) *job {
	t.Helper()
	j := &job{TB: t, example: e, dir: t.TempDir(), ended: make(chan struct{})}
	cfg := launch.Config{
		Ranks: ranks, Program: "/bin/sh", Args: slices.Concat([]string{"-c", `echo $$ >>"$PIDS/$PMI_RANK"; exec "$0" "$@"`, e.path()}, e.args),
		Recover: launch.RecoverReplay, ReplayTries: 10, Restarts: 10, Timeout: patience, Bind: true, Stdout: &j.transcript, Stderr: &j.transcript,
		Env: slices.Concat(os.Environ(), []string{"PIDS=" + j.dir, "RAILYARD_CKPT_DIR=" + filepath.Join(j.dir, "durable")}, env),
	}
	if change != nil {
		change(&cfg)
	}
	if len(cfg.Nodes) > 0 {
		cfg.Env = append(cfg.Env, "RAILYARD_CKPT_CACHE="+filepath.Join(j.dir, "cache"))
	}
	go func() {
		defer close(j.ended)
		j.err = launch.Run(t.Context(), cfg)
	}()
	t.Cleanup(func() { <-j.ended })
	return j
}

// lives returns the ids of the processes that have been a rank.
func (j *job) lives(rank int) (pids []int) {
	text, _ := os.ReadFile(filepath.Join(j.dir, strconv.Itoa(rank))) // it may not have started
	for line := range strings.Lines(string(text)) {
		if pid, err := strconv.Atoi(strings.TrimSuffix(line, "\n")); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// until waits for a condition, and reports false if the job ends first.
func (j *job) until(ready func() bool) bool {
	for !ready() {
		select {
		case <-j.ended:
			return false
		case <-time.After(time.Millisecond):
		}
	}
	return true
}

// kill kills a life of a rank, counted from 0, once that has begun.
func (j *job) kill(rank, life int) bool { return j.signal(rank, life, syscall.SIGKILL) }

func (j *job) signal(rank, life int, s syscall.Signal) bool {
	if !j.until(func() bool { return len(j.lives(rank)) > life }) {
		return false
	}
	// The handle stays with the process that has the id now, which must still be ours.
	pid := j.lives(rank)[life]
	p, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // it may have ended
	fields := strings.Fields(string(stat))
	return len(fields) > 3 && fields[3] == strconv.Itoa(os.Getpid()) && p.Signal(s) == nil
}

// finish waits for the job to succeed, and returns its result.
func (j *job) finish() string {
	j.Helper()
	<-j.ended
	results := slices.Compact(j.result.FindAllString(j.String(), -1))
	if j.err != nil || len(results) != 1 {
		j.Fatalf("%s: %v; it has the results %q\n%s", j.name, j.err, results, j.String())
	}
	return results[0]
}

func (j *job) expect(result string) {
	j.Helper()
	if got := j.finish(); got != result {
		j.Fatalf("%s: got %q, and %q undisturbed\n%s", j.name, got, result, j.String())
	}
}

// fellBack returns why the job was first started again, or "".
func (j *job) fellBack() string {
	return regexp.MustCompile(`.*starting the job again`).FindString(j.String())
}

// undisturbed returns an example's result without replay, and how long that took.
func undisturbed(t testing.TB, e example) (result string, took time.Duration) {
	t.Helper()
	began := time.Now()
	result = start(t, e, func(c *launch.Config) { c.Recover = launch.RecoverNone }).finish()
	return result, time.Since(began)
}

package launch

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// playing describes a job whose ranks play a role of rank_test.go.
func playing(ranks int, role string, args ...string) Config {
	return Config{Ranks: ranks, Program: os.Args[0], Args: args, Env: append(os.Environ(), roleVariable+"="+role), Grace: time.Minute}
}

func shell(ranks int, script string, args ...string) Config {
	return Config{Ranks: ranks, Program: "sh", Args: append([]string{"-c", script, "sh"}, args...), Grace: time.Minute}
}

func overPMI(c Config) Config {
	c.Env = append(c.Env, "LAUNCH_TEST_PMI=1")
	return c
}

func continuing(c Config) Config {
	c.Recover = RecoverContinue
	return c
}

type outcome struct {
	stdout, stderr string
	err            error
}

func launch(t *testing.T, c Config) outcome {
	var stdout, stderr strings.Builder
	if watcher := c.Stdout; watcher != nil {
		c.Stdout = io.MultiWriter(&stdout, watcher)
	} else {
		c.Stdout = &stdout
	}
	c.Stderr = &stderr
	err := Run(t.Context(), c)
	return outcome{stdout.String(), stderr.String(), err}
}

// prints checks that the job succeeded with these lines, in any order.
func (o outcome) prints(t *testing.T, want ...string) {
	t.Helper()
	got := strings.FieldsFunc(o.stdout, func(r rune) bool { return r == '\n' })
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); o.err != nil || diff != "" {
		t.Errorf("error: %v\nstderr: %s\nstdout: %s", o.err, o.stderr, diff)
	}
}

func (o outcome) fails(t *testing.T, code int, line string) {
	t.Helper()
	if f, ok := errors.AsType[*Failure](o.err); !ok || f.Code != code || !strings.Contains(f.Error(), line) {
		t.Errorf("got %#v, want code %d and %q\nstderr: %s", o.err, code, line, o.stderr)
	}
}

func (o outcome) complains(t *testing.T, text string) {
	t.Helper()
	if !strings.Contains(o.stderr, text) {
		t.Errorf("stderr lacks %q: %s", text, o.stderr)
	}
}

func TestRanksGetEveryCardAndOneSecret(t *testing.T) {
	launch(t, playing(16, "join")).prints(t)
	launch(t, overPMI(playing(5, "join"))).prints(t)
}

func TestRanksJoinThisJobAndNotTheLaunchers(t *testing.T) {
	c := playing(2, "join")
	c.Env = append(c.Env, "RAILYARD_RANK=5", "PMI_RANK=5", "PMI_FD=9", "PMIX_RANK=1", "RAILYARD_LAUNCHER_FD=x")
	launch(t, c).prints(t)
}

func TestEnvironment(t *testing.T) {
	c := continuing(shell(5, `echo $PMI_RANK/$PMI_SIZE $RAILYARD_NODE $RAILYARD_RECOVER $X; [ $RAILYARD_LAUNCHER_PID = $PPID ] || echo stranger`))
	c.Nodes, c.Env = []string{"a", " b"}, []string{"X=old", "RAILYARD_NODE=old", "X=new"}
	launch(t, c).prints(t, "0/5 a continue new", "1/5 a continue new", "2/5 a continue new", "3/5 b continue new", "4/5 b continue new")
}

func TestARankIsJoinedOnce(t *testing.T) {
	inScript := playing(1, "join", "-c", `"$0"; `+roleVariable+`=try "$0"`, os.Args[0])
	inScript.Program = "sh"
	for c, want := range map[*Config]int{new(playing(1, "again")): 2, new(overPMI(playing(1, "again"))): 2, &inScript: 1} {
		if o := launch(t, *c); o.err != nil || strings.Count(o.stdout, "has joined its job already") != want {
			t.Errorf("%+v", o)
		}
	}
}

func TestInputGoesToRankZeroAlone(t *testing.T) {
	name := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(name, []byte("hello\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, input := range []io.Reader{file, strings.NewReader("hello\n")} {
		c := shell(3, `echo "$PMI_RANK:$(cat)"`)
		c.Stdin = input
		launch(t, c).prints(t, "0:hello", "1:", "2:")
	}
}

func TestAFailingRankEndsTheJobWithItsCode(t *testing.T) {
	launch(t, playing(3, "deserter", "3")).fails(t, 3, "rank 1 exited with code 3")
	launch(t, playing(3, "deserter", "kill")).fails(t, 137, "rank 1 was killed by signal 9 (SIGKILL)")
	launch(t, playing(3, "deserter", "abort")).fails(t, 7, "rank 1 aborted with code 7: bad input")
	launch(t, playing(3, "deserter", "close-and-fail")).fails(t, 5, "rank 1 exited with code 5")
	launch(t, overPMI(playing(3, "deserter", "abort"))).fails(t, 7, "rank 1 aborted with code 7")
	launch(t, shell(1, `echo cmd=abort exitcode=256 >&$PMI_FD`)).fails(t, 255, "rank 0 aborted with code 256")
}

func namedPipe(t *testing.T) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestTheFirstToFailIsBlamedAndNotItsVictims(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows that a process has begun to exit")
	}
	for range 3 {
		for how, code := range map[string]int{"3": 3, "kill": 137, "abort": 7, "close-and-fail": 5} {
			for _, victims := range []string{"abort", "exit"} {
				t.Run(how+" then "+victims, func(t *testing.T) {
					launch(t, playing(4, "domino", how, namedPipe(t), victims)).fails(t, code, "rank 1 ")
				})
			}
		}
	}
}

func TestRanksHearOfThoseThatGo(t *testing.T) {
	launch(t, playing(3, "witness", "close")).prints(t, "left", "left")
	launch(t, playing(2, "witness", "0")).prints(t, "died:exited without calling Close")
}

func TestARankThatNeverComesFailsTheFence(t *testing.T) {
	o := launch(t, playing(3, "absent", "0"))
	o.fails(t, 1, "exited with code 1")
	o.complains(t, "the job could not start: rank 1 exited without calling Close")
	launch(t, overPMI(playing(3, "absent", "0"))).complains(t, "rank_1_has_ended")
	launch(t, playing(3, "absent", "4")).fails(t, 4, "rank 1 ")
	launch(t, continuing(playing(3, "absent", "4"))).fails(t, 4, "rank 1 ")
}

func TestSurvivorsGoOn(t *testing.T) {
	c := continuing(playing(3, "witness", "kill"))
	var lost []int
	c.Lost = func(f *Failure) { lost = append(lost, f.Rank) }
	o := launch(t, c)
	const notice = "died:was killed by signal 9 (SIGKILL)"
	o.prints(t, notice, notice)
	o.complains(t, "railyard: rank 1 was killed by signal 9 (SIGKILL); the job goes on\n")
	if !slices.Equal(lost, []int{1}) {
		t.Errorf("lost %v", lost)
	}
	launch(t, continuing(playing(2, "witness", "3", "then abort"))).fails(t, 9, "rank 0 aborted")
	launch(t, continuing(playing(2, "deserter", "abort"))).fails(t, 7, "rank 1 aborted")
	launch(t, continuing(shell(2, "exit 6"))).fails(t, 6, "exited with code 6")
}

func TestTimeout(t *testing.T) {
	c := shell(2, "exec sleep 600")
	c.Timeout = 20 * time.Millisecond
	launch(t, c).fails(t, CodeTimeout, "timed out after 20ms")
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestARankThatIgnoresTheEndIsKilled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := shell(1, `trap "" TERM; echo ready; sleep 600`)
	c.Grace = 20 * time.Millisecond
	c.Stdout = writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil })
	if err := Run(ctx, c); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAStalledReaderDoesNotHoldUpATimeout(t *testing.T) {
	t.Parallel()
	c := shell(2, "yes")
	c.Timeout, c.Grace = 50*time.Millisecond, time.Millisecond
	c.Stdout = writerFunc(func([]byte) (int, error) { <-t.Context().Done(); return 0, io.ErrClosedPipe })
	outcome{err: Run(t.Context(), c)}.fails(t, CodeTimeout, "timed out")
}

func TestOtherSignalsArePassedOn(t *testing.T) {
	signals := make(chan os.Signal, 1)
	c := shell(1, `trap "exit 42" USR1; echo ready; while :; do sleep 1; done`)
	c.Signals = signals
	c.Stdout = writerFunc(func(p []byte) (int, error) { signals <- syscall.SIGUSR1; return len(p), nil })
	outcome{err: Run(t.Context(), c)}.fails(t, 42, "rank 0")
}

func TestABadConfigStartsNothing(t *testing.T) {
	for want, c := range map[string]Config{
		"from 1 to 4096":    {Program: "true"},
		"no program":        {Ranks: 1},
		"not one of":        {Ranks: 1, Program: "true", Recover: "maybe"},
		"negative":          {Ranks: 1, Program: "true", Timeout: -1},
		"at least 2 ranks":  {Ranks: 1, Program: "true", Nodes: []string{"a", "b"}},
		"a name of its own": {Ranks: 2, Program: "true", Nodes: []string{"a", "a"}},
	} {
		if err := Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/stack"
	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// maxDetail bounds the text of a failure, and what is kept of a job's output.
const maxDetail = 8 << 10

func clip(text string) string {
	if len(text) <= maxDetail {
		return text
	}
	return strings.ToValidUTF8(text[:maxDetail], "") + "\n[cut short]"
}

// launch runs the job in processes of its own, and returns a verdict for each
// case up to the first that failed. A crash is the failure of the case that was
// running.
func (j *job) launch(ctx context.Context) []verdict {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// The processes have their own watchdogs. This one is for a process too
	// far gone to run them.
	patience := 2*j.Timeout + 10*time.Second
	watchdog := time.AfterFunc(patience, func() { stop(fmt.Errorf("watchdog: no word from the job for %v", patience)) })
	defer watchdog.Stop()

	var (
		mu    sync.Mutex
		heard = make(map[string]verdict)
		noise strings.Builder
	)
	hear := func(line []byte) {
		mu.Lock()
		defer mu.Unlock()
		var v verdict
		if text, marked := bytes.CutPrefix(line, []byte(verdictMark)); !marked || json.Unmarshal(text, &v) != nil {
			if len(line) > 0 && noise.Len() < maxDetail {
				fmt.Fprintf(&noise, "%s\n", line)
			}
			return
		}
		watchdog.Reset(patience)
		if heard[v.Case].Status != check.Fail && (v.Status != check.Pass || heard[v.Case].Status == "") {
			heard[v.Case] = v
		}
		if v.Status == check.Fail {
			stop(nil)
		}
	}
	err := j.start(ctx, hear)
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}

	mu.Lock()
	defer mu.Unlock()
	var verdicts []verdict
	for i, name := range j.Cases {
		v, ok := heard[name]
		if v.Status != check.Fail && (!ok || err != nil && i == len(j.Cases)-1) {
			if err == nil {
				err = errors.New("the job ended without running it: does the program call conformance.Serve first?")
			}
			v = verdict{Case: name, Outcome: check.Outcome{Status: check.Fail, Detail: err.Error()}}
		}
		if v.Status == check.Fail {
			v.Detail = clip(strings.TrimSpace(v.Detail + "\n" + noise.String()))
			return append(verdicts, v)
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// start runs the job's processes to their end, and passes on their output.
func (j *job) start(ctx context.Context, hear func(line []byte)) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "conform")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	description, err := json.Marshal(j)
	if err != nil {
		return err
	}
	own := []string{
		jobVariable + "=" + string(description),
		"TMPDIR=" + scratch,
		// A race fails the case that it happens in.
		"GORACE=" + os.Getenv("GORACE") + " halt_on_error=1 atexit_sleep_ms=0",
	}
	cfg := launch.Config{Ranks: 1, Program: program, Args: os.Args[1:], Grace: 100 * time.Millisecond, Stdout: &lines{hear: hear}, Stderr: &lines{hear: hear}}
	if j.Setup.Threads > 0 {
		cfg.Ranks = stack.Ranks(j.Rails)
		own = append(own, fmt.Sprint("GOMAXPROCS=", j.Setup.Threads))
	}
	cfg.Env = append(inherited(own), own...)

	deaths := make(chan *launch.Failure, cfg.Ranks)
	if j.kills {
		cfg.Recover = launch.RecoverContinue
		cfg.Lost = func(f *launch.Failure) { deaths <- f }
	}
	if err := launch.Run(ctx, cfg); err != nil {
		return err
	}
	for range len(deaths) {
		if f := <-deaths; f.Rank != stack.Victim {
			return f
		}
	}
	if left, _ := os.ReadDir(scratch); j.tidy && len(left) > 0 { // a job may remove the directory
		return fmt.Errorf("the job left %d files in its temporary directory, first %s", len(left), left[0].Name())
	}
	return nil
}

// inherited returns this process's environment without Railyard's settings,
// which are the suite's to choose, and without the variables in own.
func inherited(own []string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, settings.Prefix) ||
			slices.ContainsFunc(own, func(o string) bool { return strings.HasPrefix(o, name+"=") })
	})
}

// lines cuts a stream into lines, and drops the end of one too long to be a
// verdict.
type lines struct {
	hear    func([]byte)
	partial []byte
}

func (l *lines) Write(p []byte) (int, error) {
	const longest = 16 * maxDetail
	for piece := range bytes.Lines(p) {
		text, whole := bytes.CutSuffix(piece, []byte("\n"))
		l.partial = append(l.partial, text[:min(len(text), longest-len(l.partial))]...)
		if whole {
			l.hear(l.partial)
			l.partial = l.partial[:0]
		}
	}
	return len(p), nil
}

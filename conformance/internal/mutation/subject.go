package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/railyard-mpi/railyard/conformance"
)

const (
	// caseTimeout is short, since many mutants wait in vain for all of it.
	caseTimeout = "8s"
	// controlEvery is how many mutants there are to each run without one.
	controlEvery = 50
)

// A subject is the program that holds every mutant.
type subject struct{ program, scratch string }

// conform runs some cases on a harness, and returns the first failure, or "".
func (s subject) conform(ctx context.Context, harness string, cases []string, env string) string {
	cmd := exec.CommandContext(ctx, s.program, harness, "--json", "--fail-fast", "--timeout", caseTimeout, "--run", "^("+strings.Join(cases, "|")+")$")
	cmd.Env = append(os.Environ(), env)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it ends its own children
	out, err := cmd.Output()
	var report struct{ Results conformance.Report }
	if json.Unmarshal(out, &report) != nil {
		return fmt.Sprintf("%s: no report: %v", harness, err)
	}
	for _, r := range report.Results {
		if r.Status == conformance.Fail {
			return fmt.Sprintf("%s %s: %.200q", harness, r.ID, r.Detail)
		}
	}
	return ""
}

// each calls f for the items, some at a time, until ctx ends.
func each[T any](ctx context.Context, items []T, jobs int, f func(T)) {
	var running sync.WaitGroup
	turns := make(chan struct{}, jobs)
	for _, item := range items {
		turns <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		running.Go(func() {
			f(item)
			<-turns
		})
	}
	running.Wait()
}

func contractCases() (ids []string) {
	for _, c := range conformance.Cases() {
		if strings.HasPrefix(c.ID, "contract/") {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// survey runs each case alone with no mutant, to learn which mutants it would notice at all.
func (s subject) survey(ctx context.Context, mutants []*mutant, jobs int) error {
	type run struct{ harness, id string }
	var runs []run
	byNumber := make(map[int]*mutant)
	for _, m := range mutants {
		m.reachedBy, byNumber[m.number] = make(map[string][]string), m
		for _, harness := range m.target.harnesses {
			if !slices.ContainsFunc(runs, func(r run) bool { return r.harness == harness }) {
				for _, id := range contractCases() {
					runs = append(runs, run{harness, id})
				}
			}
		}
	}
	var (
		mu   sync.Mutex
		errs []error
	)
	each(ctx, runs, jobs, func(r run) {
		log := filepath.Join(s.scratch, r.harness+"."+filepath.Base(r.id))
		failure := s.conform(ctx, r.harness, []string{r.id}, "MUTANT_LOG="+log)
		text, err := os.ReadFile(log)
		mu.Lock()
		defer mu.Unlock()
		switch {
		case failure != "":
			errs = append(errs, fmt.Errorf("with no mutant, %s", failure))
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			errs = append(errs, err)
		}
		for field := range strings.FieldsSeq(string(text)) {
			number, _ := strconv.Atoi(field) // the switches wrote it
			if m := byNumber[number]; m != nil && !slices.Contains(m.reachedBy[r.harness], r.id) {
				m.reachedBy[r.harness] = append(m.reachedBy[r.harness], r.id)
			}
		}
	})
	return errors.Join(append(errs, ctx.Err())...)
}

// try runs each mutant on the cases that reach it, and tells done of it. Among them
// it makes runs with no mutant, which it returns: a failure of one is the load's doing.
func (s subject) try(ctx context.Context, mutants []*mutant, jobs int, done func(*mutant)) (controls []*mutant) {
	var queue []*mutant
	for i, m := range mutants {
		if i%controlEvery == controlEvery/2 {
			harness := m.target.harnesses[len(controls)%len(m.target.harnesses)]
			controls = append(controls, &mutant{target: m.target, reachedBy: map[string][]string{harness: contractCases()}})
			queue = append(queue, controls[len(controls)-1])
		}
		queue = append(queue, m)
	}
	var mu sync.Mutex
	each(ctx, queue, jobs, func(m *mutant) {
		for _, harness := range m.target.harnesses {
			if cases := m.reachedBy[harness]; len(cases) > 0 && m.caughtBy == "" {
				m.caughtBy = s.conform(ctx, harness, cases, fmt.Sprint("MUTANT=", m.number))
			}
		}
		mu.Lock()
		defer mu.Unlock()
		if m.number != 0 && ctx.Err() == nil {
			done(m)
		}
	})
	return controls
}

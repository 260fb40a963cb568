package check

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// A plan says what one rank's rails may do in a trial.
type plan struct {
	name string
	// access is by this rank's name for a rail, and shuts those that it lacks. Nil leaves all as they are.
	access map[string]access
	policy bml.Policy
	// quiet keeps a trial that logs nothing out of the report.
	quiet bool
}

func (p plan) accessOf(rail string) access {
	if p.access == nil {
		return full
	}
	return p.access[rail]
}

// A trial is a runtime of the two ranks, which lasts for a few steps.
type trial struct {
	*checker
	gates  gates
	engine atomic.Pointer[pml.Engine] // nil if it did not open
	world  *mpi.Comm
	peer   int
}

// try starts a trial, runs its steps, and ends it. The error is of the start or the end.
func (c *checker) try(ctx context.Context, p plan, steps func(*trial)) error {
	_ = c.save(p.name) // if the last write fails too, that is reported
	c.trials++
	c.current = p.name
	t, log := &trial{checker: c, peer: 1 - c.job.Rank}, newLogbook(c.cfg.Env)
	err := t.start(ctx, p, log)
	if err == nil {
		steps(t)
	}
	return cmp.Or(err, t.end(ctx, p, log))
}

func (t *trial) start(ctx context.Context, p plan, log *logbook) error {
	// Each trial has its own secret, so that a late connection of one is a stranger to the next.
	secret := hmac.New(sha256.New, t.job.Secret)
	fmt.Fprint(secret, "railyard check, trial ", t.trials)
	job := t.job
	job.Secret, job.Launcher = secret.Sum(nil), nil

	cards, err := step(ctx, t.checker, "opening the rails", func(ctx context.Context) ([]byte, error) {
		cfg, err := t.settings.ForEngine(job)
		if err != nil {
			return nil, err
		}
		cfg.Rails.Logger, cfg.Rails.Policy = slog.New(log.handler()), p.policy
		needed := slices.DeleteFunc(slices.Clone(cfg.Rails.Transports), func(use bml.Use) bool { return !t.needs(p, use.Transport.Name) })
		cfg.Rails.Transports = t.gates.around(needed, p.accessOf)
		engine, err := pml.New(ctx, cfg)
		if err != nil {
			return nil, err
		}
		t.engine.Store(engine)
		return engine.Card(), nil
	})
	if err != nil {
		return err
	}
	return t.do(ctx, "adding the peer", func(context.Context) (err error) {
		t.world, err = worldOf(t.engine.Load(), cards[t.peer])
		return err
	})
}

// needs reports whether a plan needs a transport. One that shares memory is always opened,
// since mpi.Alloc takes its memory from there whichever rail is to carry it.
func (t *trial) needs(p plan, transport string) bool {
	return p.access == nil || slices.ContainsFunc(t.rails[t.job.Rank], func(r rail) bool {
		return r.Transport == transport && (r.SharesMemory || p.access[r.Name] != shut)
	})
}

// end puts what both ranks have logged and what their modules have to tell into the report, and
// closes the runtime. It does so also when the peer is out of reach.
func (t *trial) end(ctx context.Context, p plan, log *logbook) error {
	engine := t.engine.Load()
	dump, stuck := bounded(ctx, t.boundOf("dumping"), func(context.Context) ([]string, error) { return dumpOf(engine, p), nil })
	if stuck != nil {
		dump = []string{"no dump: " + stuck.Error()}
	}
	log.close() // what follows is only the noise of the peer's leaving
	_, _ = exchange(ctx, t.control, none{})

	err := stuck // such a runtime cannot be closed either, and is left to the end of the process
	if engine != nil && stuck == nil {
		_, err = bounded(ctx, t.cfg.Timeout, func(context.Context) (none, error) {
			engine.Abort()
			return none{}, nil
		})
	}
	own := Log{Warnings: log.lines(), Dump: dump}
	logs, lost := exchange(ctx, t.control, own)
	if lost != nil {
		logs[t.job.Rank] = own
	}
	if !p.quiet || len(logs[0].Warnings)+len(logs[1].Warnings) > 0 {
		t.report.Trials = append(t.report.Trials, Trial{Name: p.name, Logs: logs})
	}
	return t.do(ctx, "closing the rails", func(context.Context) error { return err })
}

// dumpOf returns the counters of the rails that a plan uses, and the lines of every module's Dump.
func dumpOf(engine *pml.Engine, p plan) (lines []string) {
	if engine == nil {
		return nil
	}
	snapshot := engine.Dump()
	for _, traffic := range snapshot.Traffic {
		if traffic.Rail != "self" && p.accessOf(traffic.Rail) != shut {
			lines = append(lines, traffic.String())
		}
	}
	return append(lines, snapshot.Rails...)
}

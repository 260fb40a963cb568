package contract_test

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/conformance/internal/reference"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// A flaw is one way of breaking the reference transport.
type flaw struct {
	name     string
	breaks   string // the sentence, which the report must cite
	caughtBy string
	says     string // part of the report
	base     reference.Options
	apply    func(*broken)
}

func allFlaws() []flaw {
	return slices.Concat(openingFlaws, peerFlaws, frameFlaws, flowFlaws, failureFlaws, fenceFlaws, memoryFlaws, mappingFlaws, socketFlaws, linkFlaws)
}

func TestBrokenTransportFailsItsCase(t *testing.T) {
	for _, f := range allFlaws() {
		t.Run(f.name, func(t *testing.T) {
			subject := func(t *testing.T) contract.Subject { return breakReference(t, f) }
			var got check.Outcome
			if slices.ContainsFunc(slices.Concat(socketFlaws, linkFlaws), func(s flaw) bool { return s.name == f.name }) {
				got = runInRealTime(t, f)
			} else {
				got = runInBubble(t, f.caughtBy, 5*time.Second, subject)
			}
			report := caseNamed(t, f.caughtBy).Cites + "\n" + got.Detail
			if got.Status != check.Fail || !strings.Contains(report, f.says) || !strings.Contains(report, f.breaks) {
				t.Errorf("%s: %s: %s\nwant a failure that says %q, and cites: %s", f.caughtBy, got.Status, report, f.says, f.breaks)
			}
		})
	}
}

// runInRealTime gives a case little time, since most flaws have it wait for all of that.
// On a slow machine it may then give up too early, and is run again with more.
func runInRealTime(t *testing.T, f flaw) (got check.Outcome) {
	for _, timeout := range []time.Duration{time.Second / 2, 4 * time.Second, 30 * time.Second} {
		s := breakReference(t, f)
		s.Isolated = true
		got = run(t, f.caughtBy, timeout, s)
		if got.Status == check.Fail && strings.Contains(got.Detail, f.says) {
			break
		}
	}
	return got
}

func breakReference(t *testing.T, f flaw) contract.Subject {
	everyJob := new(shared)
	return contract.Subject{
		New: func() btl.Transport {
			transport := reference.New(f.base)
			transport.Settings = []btl.Setting{{Key: "depth", Kind: btl.Count, Default: "8"}}
			if f.breaks == rule.Declaration {
				transport.Name = "Reference"
			}
			open, job := transport.Open, new(shared)
			transport.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
				var all []*broken
				for range max(1, f.base.Rails) {
					all = append(all, &broken{t: t, ctx: ctx, cfg: cfg, job: job, everyJob: everyJob})
					f.apply(all[len(all)-1])
				}
				modules, err := open(ctx, all[0].cfg)
				if all[0].open != nil {
					if modules[0], err = all[0].open(cfg); err != nil {
						return nil, err
					}
				}
				for i, b := range all {
					b.Module, modules[i] = modules[i], b
				}
				return modules, err
			}
			return transport
		},
		Break: func(m btl.Module, peer int) error { return reference.Break(m.(*broken).Module, peer) },
		Tap:   func(m btl.Module) []byte { return reference.Tap(m.(*broken).Module) },
	}
}

// The explorer finds a flaw that takes several steps, and prints those alone.
func TestExplorerShrinksAFailure(t *testing.T) {
	f := flaw{base: sound, apply: flushOnlyLastPeer}
	got := runInBubble(t, "explore", time.Minute, func(t *testing.T) contract.Subject { return breakReference(t, f) })
	_, script, _ := strings.Cut(got.Detail, "together:\n")
	steps := regexp.MustCompile(`(?m)^ +\d+\. `).FindAllString(script, -1)
	if got.Status != check.Fail || !strings.Contains(got.Detail, "the script of seed ") || len(steps) > 5 || !strings.Contains(script, "(size 1, More)") {
		t.Errorf("%s: %s\nwant a failure with its seed, and at most 5 steps of which one holds back a frame", got.Status, got.Detail)
	}
}

// A link may do what its rail does not promise against.
func TestNoFalseAlarms(t *testing.T) {
	for name, allowed := range map[string]flaw{
		"a best-effort rail refuses a stranger in silence": {caughtBy: "stranger", apply: func(b *broken) {
			b.refused = func(error) {}
			b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
				if result, err := b.Module.Send(rank, f); err == nil {
					return result, nil
				}
				return btl.Copied, nil
			}
		}},
		"a link that is not intact changes frames": {caughtBy: "unchanged", base: sound, apply: func(b *broken) {
			b.info = func(i *btl.Info) { i.Intact = false }
			b.frame = b.every(50, b.flipBit)
		}},
		"a wrapper takes header bytes": {caughtBy: "sizes", base: sound, apply: func(b *broken) {
			b.info = func(i *btl.Info) { i.HeaderBytes = btl.SpareHeader }
			b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
				_ = make([]byte, btl.MaxHeader-btl.SpareHeader)[:len(f.Header)]
				return b.Module.Send(rank, f)
			}
		}},
		"a Poll hands up many frames, over which the suite takes long": {caughtBy: "poll-bounded", base: sound, apply: func(b *broken) {
			b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
				time.Sleep(time.Millisecond / 2) // the case's sink waits for the sender
				return b.Module.Send(rank, f)
			}
			extra := 1000
			b.poll = func() bool {
				worked := b.Module.Poll()
				for worked && extra > 0 && b.Module.Poll() {
					extra--
				}
				return worked
			}
		}},
		"a call is slow once": {caughtBy: "flush", base: sound, apply: func(b *broken) {
			b.flush = func() {
				if !b.everyJob.flag.Swap(true) {
					time.Sleep(time.Second)
				}
				b.Module.Flush()
			}
		}},
	} {
		got := runInBubble(t, allowed.caughtBy, time.Minute, func(t *testing.T) contract.Subject { return breakReference(t, allowed) })
		if got.Status != check.Pass {
			t.Errorf("%s: %s: %s: %s", name, allowed.caughtBy, got.Status, got.Detail)
		}
	}
}

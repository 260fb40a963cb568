package conformance_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance"
	"github.com/railyard-mpi/railyard/conformance/internal/reference"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// altered returns tcp under another name, with its modules changed.
func altered(name string, change func(btl.Module) (btl.Module, error)) conformance.Harness {
	return conformance.Harness{New: func() btl.Transport {
		t := tcp.Transport()
		open := t.Open
		t.Name = name
		t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
			modules, err := open(ctx, cfg)
			if err != nil {
				return nil, err
			}
			changed, err := change(modules[0])
			if err != nil {
				return nil, errors.Join(err, modules[0].Close())
			}
			return []btl.Module{changed}, nil
		}
		return t
	}}
}

// crashing panics where nobody can recover.
type crashing struct{ btl.Module }

func (crashing) Quiesce() {
	go panic("a goroutine of the transport")
	select {}
}

// boasting claims promises that it does not keep.
type boasting struct {
	btl.Module
	claim func(*btl.Info)
}

func (b boasting) Info() btl.Info {
	info := b.Module.Info()
	b.claim(&info)
	return info
}

// garbling changes a byte of each long payload.
type garbling struct{ btl.Module }

func (g garbling) AddPeers(peers []btl.Peer) btl.Reach {
	reach := g.Module.AddPeers(peers)
	reach.NotIntact.ClearAll()
	return reach
}

func (g garbling) Send(rank int, f *btl.Frame) (btl.Result, error) {
	changed := *f
	if len(f.Payload) > 1000 {
		changed.Payload = bytes.Clone(f.Payload)
		changed.Payload[len(f.Payload)-1] ^= 1
	}
	return g.Module.Send(rank, &changed)
}

var (
	crasher = altered("crasher", func(m btl.Module) (btl.Module, error) { return crashing{m}, nil })
	garbler = altered("garbler", func(m btl.Module) (btl.Module, error) {
		return boasting{garbling{m}, func(i *btl.Info) { i.Intact = true }}, nil
	})
	mute = altered("mute", func(m btl.Module) (btl.Module, error) {
		return boasting{m, func(i *btl.Info) { i.SharesMemory = true }}, nil
	})
	litterer = altered("litterer", func(m btl.Module) (btl.Module, error) {
		return m, os.WriteFile(filepath.Join(os.TempDir(), "segment"), nil, 0o600)
	})
	absent     = altered("absent", func(btl.Module) (btl.Module, error) { return nil, errors.New("no such device") })
	memoryOnly = referenceHarness("memory-only", reference.Options{MemoryOnly: true})
	lossy      = referenceHarness("lossy", reference.Options{EventDriven: true})

	odd = []conformance.Harness{crasher, garbler, mute, litterer, absent, memoryOnly, lossy}
)

func referenceHarness(name string, o reference.Options) conformance.Harness {
	return conformance.Harness{Name: name, New: func() btl.Transport { return reference.New(o) }, OneProcess: true}
}

// run returns each chosen case's status and detail, under its ID.
func run(t *testing.T, h conformance.Harness, pattern string, timeout time.Duration) map[string]string {
	t.Helper()
	report, err := conformance.Run(t.Context(), h, conformance.Options{Match: regexp.MustCompile(pattern).MatchString, Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	got := make(map[string]string)
	for _, r := range report {
		got[r.ID] = string(r.Status) + ": " + r.Detail
	}
	return got
}

func TestRunBlamesTheRightCase(t *testing.T) {
	unserved := tcpHarness
	unserved.Name = "unserved"
	for name, test := range map[string]struct {
		harness conformance.Harness
		timeout time.Duration
		want    map[string]string // patterns
	}{
		"a crash ends only its case": {crasher, 0, map[string]string{
			"contract/sizes": "^pass", "contract/quiesce": "^fail: (?s).*panic: a goroutine of the transport", "contract/sound": "^pass",
		}},
		"wrong bytes fail only where no checksum hides them": {garbler, 0, map[string]string{
			"local/order": "^fail: .*is wrong from byte", "local/proc-null": "^pass", "local-small/order": "^pass",
			"processes/order": "^fail: .*is wrong from byte", "processes/proc-null": "^pass",
		}},
		"a death must be proved": {mute, time.Second, map[string]string{"processes/death-proved": "^fail"}},
		"a file is left":         {litterer, 0, map[string]string{"processes/death-leaves-nothing": "^fail: .*segment"}},
		"it cannot open": {absent, 0, map[string]string{
			"contract/open": "^fail: .*no such device", "contract/sizes": "^skip: .*no such device", "local/order": "^skip: .*no such device",
		}},
		"it has only memory": {memoryOnly, 0, map[string]string{
			"contract/sizes": "^skip: .*no frames", "contract/memory-get": "^pass", "local/order": "^pass", "local/paths-shown": "^pass",
			"local-rails/link-cut": "^skip: .*no frames",
		}},
		"it is lossy": {lossy, 0, map[string]string{"local/order": "^pass", "processes/order": "^skip: .*one process"}},
		"it was not served": {unserved, 0, map[string]string{
			"contract/sizes": "^pass", "contract/broken-path": "^skip: .*Serve", "local/order": "^pass", "processes/order": "^skip: .*Serve",
			"local/over-4-gib": "^skip: a long case",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var ids []string
			for id := range test.want {
				ids = append(ids, "^"+id+"$")
			}
			got := run(t, test.harness, strings.Join(ids, "|"), test.timeout)
			for id, want := range test.want {
				if regexp.MustCompile(want).MatchString(got[id]) {
					got[id] = want
				}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestFailFastEndsTheRun(t *testing.T) {
	match := regexp.MustCompile("^contract/quiesce$|^local/order$").MatchString
	report, err := conformance.Run(t.Context(), crasher, conformance.Options{Match: match, FailFast: true})
	if err != nil || report.Count(conformance.Fail) != 1 || report[len(report)-1].ID != "contract/quiesce" {
		t.Errorf("got %v and the error %v, want a report that ends with the failure of contract/quiesce", report, err)
	}
}

func TestRunRefusesWhatItCannotUse(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, call := range map[string]func() (conformance.Report, error){
		"no New function": func() (conformance.Report, error) {
			return conformance.Run(t.Context(), conformance.Harness{}, conformance.Options{})
		},
		"New panicked": func() (conformance.Report, error) {
			return conformance.Run(t.Context(), conformance.Harness{New: func() btl.Transport { panic("no") }}, conformance.Options{})
		},
		"negative": func() (conformance.Report, error) {
			return conformance.Run(t.Context(), tcpHarness, conformance.Options{Timeout: -1})
		},
		"canceled": func() (conformance.Report, error) { return conformance.Run(ended, tcpHarness, conformance.Options{}) },
	} {
		if report, err := call(); err == nil || !strings.Contains(err.Error(), want) || len(report) > 0 {
			t.Errorf("got %d results and the error %v, want only an error that says %q", len(report), err, want)
		}
	}
}

func TestBadPluginGetsAnErrorThatNamesIt(t *testing.T) {
	plugin := func(change func(btl.Module) (btl.Module, error)) mpi.Option {
		return mpi.WithPlugin(altered("radio", change).New())
	}
	sane := plugin(func(m btl.Module) (btl.Module, error) { return m, nil })
	for want, options := range map[string][]mpi.Option{
		"MaxPayload is 7": {plugin(func(m btl.Module) (btl.Module, error) {
			return boasting{m, func(i *btl.Info) { i.MaxPayload = 7 }}, nil
		})},
		"two transports have this name": {sane, sane},
		"no antenna": {plugin(func(m btl.Module) (btl.Module, error) {
			m.Close()
			panic("no antenna")
		})},
	} {
		rt, err := mpi.Init(t.Context(), append(options, mpi.WithEnv(nil))...)
		if err == nil {
			rt.Close(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), "radio") || !strings.Contains(err.Error(), want) {
			t.Errorf("Init gave %v, want an error that names radio and says %q", err, want)
		}
	}
}

// fewRounds stands in for a *testing.B.
type fewRounds struct {
	*testing.T
	rounds *int
}

func (b fewRounds) Run(name string, f func(fewRounds)) bool {
	return b.T.Run(name, func(t *testing.T) {
		sub := fewRounds{t, new(int)}
		f(sub)
		if *sub.rounds != 4 {
			t.Errorf("Loop was called %d times, want 4", *sub.rounds)
		}
	})
}
func (b fewRounds) Loop() bool   { *b.rounds++; return *b.rounds <= 3 }
func (fewRounds) SetBytes(int64) {}
func (fewRounds) ReportAllocs()  {}

func TestBenchmarksRun(t *testing.T) {
	conformance.Benchmark(fewRounds{T: t}, tcpHarness)
	conformance.Benchmark(fewRounds{T: t}, selfHarness)
}

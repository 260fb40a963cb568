package ofi

import (
	"context"
	"os"
	"regexp"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

func harness(name, provider string, newTransport func() btl.Transport) conformance.Harness {
	return conformance.Harness{Name: name, New: newTransport, Settings: map[string]string{providerSetting: provider}, LibraryListens: true}
}

func tcpHarness() conformance.Harness {
	var board *switchboard
	h := harness("ofi-tcp", "tcp", func() btl.Transport {
		board = new(switchboard)
		return board.transport(func(m *module) btl.Module { return m })
	})
	h.Break = func(btl.Module, int) error { return board.cut() }
	return h
}

// likeHardware has a software provider write by RMA, from registered buffers, in
// short messages. tcp addresses a region by offset, and shm by virtual address.
func likeHardware() btl.Transport {
	t := Transport()
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		return openWith(ctx, cfg, func(p *profile) {
			p.hardware = true
			p.Mode |= fabric.Local | fabric.Allocated
			p.MessageLimit = 10_000
		})
	}
	return t
}

var (
	onTCP      = tcpHarness()
	onShm      = harness("ofi-shm", "shm", Transport)
	asHardware = []conformance.Harness{harness("ofi-tcp-as-hardware", "tcp", likeHardware), harness("ofi-shm-as-hardware", "shm", likeHardware)}
)

func TestMain(m *testing.M) {
	conformance.Serve(append(asHardware, onTCP, onShm)...)
	m.Run()
}

func conformTo(t *testing.T, h conformance.Harness, cases string) {
	report, err := conformance.Run(t.Context(), h, conformance.Options{Match: regexp.MustCompile(cases).MatchString})
	if err != nil || len(report) == 0 {
		t.Fatalf("%d cases, %v", len(report), err)
	}
	for _, r := range report {
		if r.Status != conformance.Pass {
			t.Errorf("%s %s: %v: %s", h.Name, r.ID, r.Status, r.Detail)
		}
	}
}

// The whole suite runs in CI, and otherwise a sample.
func TestConformanceOnTCP(t *testing.T) {
	needLibrary(t)
	t.Parallel()
	if os.Getenv("CI") == "" {
		conformTo(t, onTCP, "^contract/(sizes|broken-path|wake-frame|memory-(get|fence))$")
		return
	}
	conformance.Test(t, onTCP)
}

// The shm provider keeps a spin lock in each endpoint's shared memory. If a rank
// is killed while it holds one, its peers spin inside the library for ever. So
// the cases that kill a rank run on the tcp provider only.
func TestConformanceOnShm(t *testing.T) {
	needLibrary(t)
	t.Parallel()
	if os.Getenv("CI") == "" {
		conformTo(t, onShm, "^contract/(sizes|close-silent|wake-frame|memory-(get|fence))$")
		return
	}
	kills := regexp.MustCompile("dead|death").MatchString
	report, err := conformance.Run(t.Context(), onShm, conformance.Options{Match: func(id string) bool { return !kills(id) }})
	must(t, err)
	must(t, report.WriteTable(t.Output()))
	if report.Count(conformance.Pass) == 0 || report.Count(conformance.Fail) > 0 {
		t.Fail()
	}
}

func TestConformanceOfWhatHardwareUses(t *testing.T) {
	needLibrary(t)
	t.Parallel()
	for _, h := range asHardware {
		conformTo(t, h, "^contract/memory-(get|put|bounds|fence)$")
	}
}

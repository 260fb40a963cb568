package check

import (
	"strings"
	"testing"
	"time"
)

const (
	flawedPair = "twin first <-> twin second"
	soundPair  = "twin second <-> twin first"
)

// short bounds a step that is to hang.
const short = 200 * time.Millisecond

func TestASilentRailFailsAndTheOtherIsStillChecked(t *testing.T) {
	t.Parallel()
	hurried := map[string]time.Duration{"finding the partner of twin first: a first message": short}
	r := runWithin(t, patience, hurried, "RAILYARD_TRANSPORTS=twin", "RAILYARD_TWIN_FLAW=silence")
	r.wantRows("twin first: FAIL, , ", soundPair+": ok, no standby, ok")
	r.wantText("FAIL twin first, data: a first message", "not done after 200ms")
	r.wantError(ErrFailed)
}

func TestARailThatIsStuckInACallIsLeftBehind(t *testing.T) {
	t.Parallel()
	hurried := map[string]time.Duration{flawedPair + " alone: messages from the Go heap": short, flawedPair + " alone: dumping": short}
	r := runWithin(t, patience, hurried, "RAILYARD_TRANSPORTS=twin,shm", "RAILYARD_TWIN_FLAW=stuck")
	r.wantRows("shm: ok, ok, ok", flawedPair+": FAIL, , ", soundPair+": ok, ok, ok")
	r.wantText("not done after 200ms")
	r.wantError(ErrFailed)
}

func TestWithNoWorkingRailTheReportStillHasBothHostsAndNoSecret(t *testing.T) {
	t.Parallel()
	r := runWithin(t, 20*time.Millisecond, nil, "RAILYARD_TRANSPORTS=tcp", "RAILYARD_FAULTS=drop=1", "RAILYARD_SECRET=hunter2")
	r.wantText("FAIL: the check stopped early", "cannot reach rank 1 over any rail", "injecting faults", "RAILYARD_SECRET=(hidden)")
	r.wantError(ErrFailed)
	if strings.Count(r.text, "works: tcp lo") != 2 || strings.Contains(r.text, "hunter2") {
		t.Error("the report lacks a host's rails, or has the secret")
	}
}

func TestRailsArePairedByWhatArrivesAndEachFailsOverToTheOther(t *testing.T) {
	t.Parallel()
	r := runCheck(t, "RAILYARD_TRANSPORTS=twin")
	r.wantRows(flawedPair+": ok, ok, ok", soundPair+": ok, ok, ok")
	r.wantError(nil)
	r.wantText("Both ranks are on one node", "All checks passed", "simulated in software", "v0-test", "RAILYARD_TRANSPORTS leaves it out",
		flawedPair+", speed: ok: rank 1 received 100% on twin second\n",
		flawedPair+", failover: ok: 1 MiB arrived whole, and rank 1 received the rest on twin first\n",
		"rank 0 dump: twin first: its flaw is []", "rank 1 dump: twin second: its flaw is []", `msg="rail down"`)
	for _, row := range r.report.results() {
		if row.Latency <= 0 || len(row.Bandwidths) != 1 || row.Bandwidths[0].BytesPerSecond <= 0 {
			t.Errorf("%s has a latency of %v and the bandwidths %v", row.Name, row.Latency, row.Bandwidths)
		}
	}
}

func TestARailThatDamagesOneBitFails(t *testing.T) {
	t.Parallel()
	for flaw, want := range map[string]string{"unchecked damage": "bytes are wrong: byte 1000 is", "damage": "1 frames arrived damaged"} {
		t.Run(flaw, func(t *testing.T) {
			r := runCheck(t, "RAILYARD_TRANSPORTS=twin", "RAILYARD_TWIN_FLAW="+flaw)
			r.wantRows(flawedPair+": FAIL, , ", soundPair+": ok, no standby, ok")
			r.wantText(want)
			r.wantError(ErrFailed)
		})
	}
}

func TestSharedMemoryFailsOverWithAndWithoutRemoteReads(t *testing.T) {
	t.Parallel()
	for _, cma := range []string{"on", "off"} {
		t.Run(cma, func(t *testing.T) {
			r := runCheck(t, "RAILYARD_TRANSPORTS=shm,tcp", "RAILYARD_SHM_CMA="+cma)
			r.wantRows("shm: ok, ok, ok", "tcp lo: ok, ok, ok")
			r.wantError(nil)
		})
	}
}

func TestARailWithoutFramesIsCheckedBesideAnother(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flaw, row, text string
		err             error
	}{
		{"", "ok, ok, ok", "received the rest on tcp lo", nil},
		{"refuses", "FAIL, , ", "it carried only 0 bytes, and 1048576 were due (no memory may be locked)", ErrFailed},
		{"short put", "FAIL, , ", "Put: 1 of ", ErrFailed},
	} {
		t.Run(c.flaw, func(t *testing.T) {
			r := runCheck(t, "RAILYARD_TRANSPORTS=copier,tcp", "RAILYARD_COPIER_FLAW="+c.flaw)
			r.wantRows("tcp lo: ok, no standby, ok", "copier: "+c.row)
			r.wantText(c.text)
			r.wantError(c.err)
		})
	}
}

package stream

import (
	"runtime"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

const testSides = 3

// A wideJob is two ranks, of which rank 0 has sides to rank 1.
type wideJob struct {
	*railtest.Job
	sender, receiver *module
}

// onWideJobs runs a test on each kind of connection that can have sides.
func onWideJobs(t *testing.T, test func(*testing.T, wideJob)) {
	for name, r := range map[string]rig{"tcp": overTCP, "tls": overTLS} {
		t.Run(name, func(t *testing.T) {
			j := startNarrow(t, r)
			j.setWide(true)
			j.Until("the sides", func() bool { return len(j.sender.links[1].sides.out) == testSides && j.sidesIn() == testSides })
			test(t, j)
		})
	}
}

// startNarrow returns a job that has only its main connection so far.
func startNarrow(t *testing.T, r rig) wideJob {
	configs := r(t, 2)
	for i := range configs {
		configs[i].Connections = testSides
		configs[i].Route = func(p btl.Peer) (Route, error) { return Route{Addresses: []string{string(p.Cards[0])}}, nil }
	}
	job := start(t, configs).Introduce()
	greet(job, 0)
	return wideJob{job, job.Ranks[0].Module.(*module), job.Ranks[1].Module.(*module)}
}

func (j wideJob) setWide(wide bool) {
	l := j.sender.links[1]
	l.useSides().wide, l.sides.usedAt = wide, time.Now()
	j.sender.fitSides(l)
}

func (j wideJob) sidesIn() int { return int(j.receiver.connector.sidesIn.Load()) }

// fill sends bulk frames to a receiver that is paused until the path is full. It returns how many
// were taken, and how many of those borrowed.
func (j wideJob) fill() (frames, loans int) {
	j.Ranks[1].Paused = true
	defer func() { j.Ranks[1].Paused = false }()
	for payload := railtest.Pattern(1, defaultMaxPayload); ; frames++ {
		switch result, err := j.sender.Send(1, &btl.Frame{Header: []byte{byte(frames)}, Payload: payload, Bulk: true}); {
		case err != nil:
			j.T.Fatal(err)
		case result == btl.Full:
			return frames, loans
		case result == btl.Borrowed:
			loans++
		}
	}
}

// wantOnce waits for the greeting and so many bulk frames, each of which must come once.
func (j wideJob) wantOnce(frames int) {
	j.T.Helper()
	seen := make(map[string]bool)
	for _, f := range j.Await(1, 1+frames) {
		if seen[string(f.Header)] {
			j.T.Errorf("frame %v has come twice", f.Header)
		}
		seen[string(f.Header)] = true
	}
}

func TestBulkFramesFillEverySideAndHoldNoShortFrameUp(t *testing.T) {
	onWideJobs(t, func(t *testing.T, j wideJob) {
		frames, _ := j.fill()
		for _, side := range j.sender.links[1].sides.out {
			if !side.blocked {
				t.Error("the path is full while a side has room")
			}
		}
		if result, err := j.sender.Send(1, note("short")); result != btl.Copied || err != nil {
			t.Errorf("a short frame got %v, %v", result, err)
		}
		j.wantOnce(frames + 1)
		wantFailures(j.Job, 0, 0)
	})
}

func TestSidesThatAreGivenUpDeliverWhatTheyHoldAndFailNothing(t *testing.T) {
	onWideJobs(t, func(t *testing.T, j wideJob) {
		frames, loans := j.fill()
		j.setWide(false)
		j.wantOnce(frames)
		j.Until("the sides to end", func() bool { return len(j.sender.links[1].all()) == 1 && j.sidesIn() == 0 })
		greet(j.Job, 0)
		wantFailures(j.Job, 0, 0)
		if done := len(j.Ranks[0].Log().Done); done != loans || j.sender.sidesOut != 0 {
			t.Errorf("%d of %d loans are back, and %d sides are counted", done, loans, j.sender.sidesOut)
		}
	})
}

func TestASideThatBreaksFailsItsPathOnceAndEndsEveryLoan(t *testing.T) {
	onWideJobs(t, func(t *testing.T, j wideJob) {
		_, loans := j.fill()
		j.receiver.dropSide(j.receiver.links[0].sides.in[1])
		t.Log(firstFailure(j.Job, 0), firstFailure(j.Job, 1))
		greet(j.Job, 0)
		wantFailures(j.Job, 1, 1)
		if done := len(j.Ranks[0].Log().Done); done != loans || j.sender.sidesOut+j.sidesIn() != 0 {
			t.Errorf("%d of %d loans are back, and %d and %d sides are counted", done, loans, j.sender.sidesOut, j.sidesIn())
		}
	})
}

func TestWhatWasSentOnAnyConnectionBeforeCloseIsHandedUp(t *testing.T) {
	onWideJobs(t, func(_ *testing.T, j wideJob) {
		j.Ranks[1].Paused = true
		for i := range testSides + 1 {
			j.Send(0, 1, &btl.Frame{Header: []byte{byte(i)}, Payload: make([]byte, 1000), Bulk: i > 0})
		}
		j.Ranks[0].Stop()
		j.Ranks[1].Paused = false
		j.wantOnce(testSides + 1)
	})
}

func TestAReceiverWithTooManySidesRefusesMore(t *testing.T) {
	onWideJobs(t, func(t *testing.T, j wideJob) {
		c := j.sender.connector
		j.receiver.connector.sidesIn.Store(maxSidesIn)
		if err := c.dialSide(c.peers[1], string(j.receiver.Card())); err == nil {
			t.Error("it has taken one")
		}
		greet(j.Job, 0)
		wantFailures(j.Job, 0, 0)
	})
}

func TestAFrameOnASidePushesOutThoseThatAreHeldBack(t *testing.T) {
	onWideJobs(t, func(_ *testing.T, j wideJob) {
		j.Send(0, 1, &btl.Frame{Header: []byte("held"), More: true})
		j.Send(0, 1, &btl.Frame{Header: []byte("bulk"), Bulk: true})
		j.wantOnce(2)
	})
}

// The sender would take the receiver's hanging up for the answer to its goodbye.
func TestDamageToTheFirstBytesOfASideThatIsGivenUpIsReported(t *testing.T) {
	onWideJobs(t, func(t *testing.T, j wideJob) {
		side := j.sender.links[1].sides.out[0].wire
		if tls, ok := side.(*tlsWire); ok {
			side = tls.socket
		}
		if _, err := side.write([]byte("not a frame"), nil); err != nil {
			t.Fatal(err)
		}
		j.setWide(false)
		t.Log(firstFailure(j.Job, 1))
	})
}

func TestASideOfAnEarlierConnectionDoesNotFailTheNext(t *testing.T) {
	j := startNarrow(t, overTCP)
	j.Ranks[1].Paused = true
	j.setWide(true)
	c := j.receiver.connector
	holds := func(want func(*peer) bool) {
		for held := false; !held; runtime.Gosched() {
			j.sender.Poll()
			c.mu.Lock()
			held = want(c.peers[0])
			c.mu.Unlock()
		}
	}
	holds(func(p *peer) bool { return len(p.sides) == testSides && len(j.sender.links[1].sides.out) == testSides })
	j.Send(0, 1, &btl.Frame{Header: []byte("old"), Bulk: true})
	j.sender.Reset(1)
	j.Send(0, 1, note("new"))
	holds(func(p *peer) bool { return p.conn != nil })
	j.Ranks[1].Paused = false
	j.Await(1, 2)
	greet(j.Job, 0)
	wantFailures(j.Job, 0, 1)
}

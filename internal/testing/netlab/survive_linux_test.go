package netlab_test

import (
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/testing/netlab"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// TestTwoHosts runs its scenarios all at once, however few cores there are,
// because they spend most of their time waiting.
func TestTwoHosts(t *testing.T) {
	var all sync.WaitGroup
	for name, scenario := range map[string]func(*testing.T, site){
		"StreamSurvivesARailSetDown":           railSetDown,
		"StreamSurvivesASilentRail":            func(t *testing.T, lab site) { silentRail(t, lab, lab.Lab[:]) },
		"StreamSurvivesARailSilentOneWay":      func(t *testing.T, lab site) { silentRail(t, lab, lab.Lab[1:]) },
		"StreamLeavesARailThatDropsWhatIsLong": dropsLong,
		"StreamSurvivesRepeatedResets":         repeatedResets,
		"StreamSurvivesCorruption":             corruption,
		"OneRailSurvivesDamagedLengths":        damagedLengths,
		"StreamSurvivesEveryRailDown":          everyRailDown,
		"DockerBridgeDoesNoHarm":               dockerBridge,
		"StoppedRankIsNotDead":                 stoppedRank,
		"ComputingRankIsNotDead":               computingRank,
		"KilledRankIsReportedOnProof":          killedWithProof,
		"KilledRankIsReportedAtTheTimeout":     killedWithoutProof,
	} {
		for _, tls := range tlsModes {
			all.Go(func() { t.Run(name+"/TLS_"+tls, func(t *testing.T) { scenario(t, site{netlab.New(t), tls}) }) })
		}
	}
	all.Wait()
}

// loseEachRail breaks one rail, and then the other. The stream must go on
// without it, and the rail must come back.
func (j *job) loseEachRail(breakRail, mend func(rail string)) {
	for _, rail := range netlab.Rails {
		before := j.carries(rail)
		breakRail(rail)
		j.await(rail+" to be given up", func(rs reports) bool {
			return rs.count(bml.PathDown, rail) > before.count(bml.PathDown, rail)
		})
		j.flows(30)
		mend(rail)
		j.carries(rail)
		j.await(rail+" to be announced", func(rs reports) bool {
			return rs.count(bml.PathUp, rail) > before.count(bml.PathUp, rail)
		})
	}
	j.finish()
}

func railSetDown(t *testing.T, lab site) {
	start(t, lab, light).loseEachRail(lab.Lab[0].SetDown, lab.Lab[0].SetUp)
}

func silentRail(t *testing.T, lab site, deaf []*netlab.Host) {
	j := start(t, lab, light)
	j.loseEachRail(func(rail string) {
		for _, h := range deaf {
			h.Drop(rail)
		}
	}, func(string) {
		j.until("a dropped packet", func() bool {
			return slices.ContainsFunc(deaf, func(h *netlab.Host) bool { return h.Struck() > 0 })
		})
		for _, h := range deaf {
			h.Heal()
		}
	})
}

func dropsLong(t *testing.T, lab site) {
	j, rail := start(t, lab, light), netlab.Rails[0]
	j.carries(rail)
	for _, h := range lab.Lab {
		h.DropLong(rail, 600)
	}
	j.await(rail+" to be given up", func(rs reports) bool { return rs.count(bml.PathDown, rail) > 0 })
	j.flows(200)
	j.finish()
}

// repeatedResets also resets the connection to the root, which proves nothing
// about a rank.
func repeatedResets(t *testing.T, lab site) {
	const rounds = 20
	j := start(t, lab, light)
	for round := range rounds {
		before := j.flows(5).count(bml.PathDown, "")
		if lab.Lab[round%2].ResetConnections() == 0 {
			t.Fatal("no connection was reset: does the kernel lack CONFIG_INET_DIAG_DESTROY?")
		}
		j.await("the reset to be noticed", func(rs reports) bool { return rs.count(bml.PathDown, "") > before })
	}
	j.flows(20)
	j.finish()
}

func corruption(t *testing.T, lab site) {
	j := start(t, lab, light)
	for _, h := range lab.Lab {
		h.Corrupt(500, 10) // mostly in a payload
	}
	j.await("damaged payloads", func(rs reports) bool {
		if lab.tls != "off" { // TLS ends the connection
			return rs.count(bml.PathDown, "") >= 20
		}
		return rs[0].Stats.FramesCorrupt >= 10 && rs[1].Stats.FramesCorrupt >= 10
	})
	j.flows(30)
	before := j.now().count(bml.PathDown, "")
	for _, h := range lab.Lab {
		h.Corrupt(34, 101) // in the framing
		h.Corrupt(48, 53)  // in a frame's header
	}
	j.await("damaged headers", func(rs reports) bool { return rs.count(bml.PathDown, "") >= before+10 })
	j.flows(30)
	j.finish()
}

// damagedLengths strikes where a packet's first frame, or its first TLS record, has its length. A
// reader that believed it would wait for bytes that never come, since little else is being sent.
func damagedLengths(t *testing.T, lab site) {
	j := start(t, lab, traffic{Pace: 10 * time.Millisecond, Short: true}, "RAILYARD_INTERFACES="+netlab.Rails[0], "RAILYARD_PEER_TIMEOUT=10s")
	lab.Lab[1].Corrupt(35, 25)
	j.await("damaged lengths", func(rs reports) bool { return rs.count(bml.PathDown, "") >= 6 })
	j.flows(30)
	j.finish()
}

// Long messages take several connections here, which are reset and damaged in turn.
func TestAStreamOverCappedFlowsSurvivesFaults(t *testing.T) {
	t.Parallel()
	for _, tls := range tlsModes {
		t.Run("TLS_"+tls, func(t *testing.T) {
			lab := site{netlab.NewOver(t, netlab.Link{FlowMegabits: 100}), tls}
			j := start(t, lab, traffic{Bulk: true}, "RAILYARD_TCP_UNSENT_LIMIT=64k") // so that a message of 1 MiB has to wait
			const main, sides = 1, 4
			j.until("more connections", func() bool { return lab.Lab[0].Connections() >= main+sides })
			arrive := func() {
				goal := j.now()[1].Received + 10
				j.await("messages", func(rs reports) bool { return rs[1].Received > goal })
			}
			lab.Lab[1].Corrupt(500, 1000)
			j.until("damage", func() bool { return lab.Lab[1].Struck() >= 3 })
			arrive()
			lab.Lab[1].Heal()
			lab.Lab[0].ResetConnections()
			arrive()
			j.finish()
		})
	}
}

// This shows that it is the checksum, and not TCP, that saves the stream, and that the
// stream's own check would notice.
func TestCorruptionGetsThroughWithoutChecksumOrTLS(t *testing.T) {
	lab := site{netlab.New(t), "off"}
	j := start(t, lab, light, "RAILYARD_CHECKSUM=never")
	j.await("a large message", func(rs reports) bool { return rs[1].Bytes > 1<<20 })
	lab.Lab[1].Corrupt(5000, 2) // too far in for a header, but for rare bad luck
	if r := j.failure(1); !strings.Contains(r.Failure, "is damaged") {
		t.Errorf("the stream failed with %q", r.Failure)
	}
}

func everyRailDown(t *testing.T, lab site) {
	j := start(t, lab, light)
	for _, rail := range netlab.Rails {
		lab.Lab[1].SetDown(rail)
	}
	sent := j.now()[0].Sent
	time.Sleep(5 * time.Second)
	// One message may have left before it was counted.
	if received := j.now()[1].Received; received > sent+1 {
		t.Errorf("%d messages arrived while every rail was down", received-sent)
	}
	for _, rail := range netlab.Rails {
		lab.Lab[1].SetUp(rail)
	}
	j.flows(30)
	for _, rail := range netlab.Rails {
		j.carries(rail)
	}
	j.finish()
}

func dockerBridge(t *testing.T, lab site) {
	for _, h := range lab.Lab {
		h.AddDockerBridge()
	}
	// Naming it keeps the bridge from being passed over for its name.
	j := start(t, lab, light, "RAILYARD_INTERFACES=docker0,"+strings.Join(netlab.Rails[:], ","))
	for _, rail := range netlab.Rails {
		j.carries(rail)
	}
	if _, ok := j.flows(50)[0].Paths["tcp docker0"]; !ok {
		t.Error("the bridge was not among the rails")
	}
	j.finish()

	j = start(t, lab, light, "RAILYARD_ROOT="+netlab.Address(0, 1)+":7001")
	j.flows(50)
	j.finish()
}

func stoppedRank(t *testing.T, lab site) {
	const stop = 10 * time.Second
	j := start(t, lab, light)
	j.signal(1, syscall.SIGSTOP)
	time.Sleep(stop)
	j.signal(1, syscall.SIGCONT)
	if pause := j.flows(30)[0].Pause; pause < stop/2 {
		t.Errorf("the stream paused for only %v, so the rank was not stopped", pause)
	}
	j.finish()
}

func computingRank(t *testing.T, lab site) {
	testenv.Long(t)
	const work = time.Minute // twice the peer timeout
	j := start(t, lab, light, "GOMAXPROCS=1")
	j.tell(1, order{Compute: work})
	j.hear(1)
	if pause := j.flows(30)[0].Pause; pause < work/2 {
		t.Errorf("the stream paused for only %v, so the rank did not compute", pause)
	}
	j.finish()
}

// kill kills rank 1, and returns how long it took for rank 0 to be told.
func (j *job) kill() time.Duration {
	j.Helper()
	killed := time.Now()
	j.signal(1, syscall.SIGKILL)
	r := j.failure(0)
	if !r.PeerFailed {
		j.Fatalf("the stream failed with %q", r.Failure)
	}
	return r.FailedAt.Sub(killed)
}

// killedWithProof puts both ranks on one host, where shm sees a process go.
func killedWithProof(t *testing.T, lab site) {
	start(t, lab.oneHost(), light, "RAILYARD_PEER_TIMEOUT=1h").kill()
}

func killedWithoutProof(t *testing.T, lab site) {
	const timeout = 4 * time.Second
	// A busy machine can only make it later, so this is no test of speed.
	if took := start(t, lab, light, "RAILYARD_PEER_TIMEOUT="+timeout.String()).kill(); took < timeout/2 {
		t.Errorf("the rank was given up after %v: a reset connection is no proof", took)
	}
}

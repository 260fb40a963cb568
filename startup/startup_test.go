package startup_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/startup"
	"github.com/railyard-mpi/railyard/transports/self"
)

var soleJob = bootstrap.Job{Size: 1, Secret: []byte("secret"), OneMachine: true}

// env returns options that read only the given variables.
func env(variables ...string) startup.Options {
	return startup.Options{Env: append([]string{}, variables...)}
}

// expect requires an error to be cause, and to have all of the words.
func expect(t *testing.T, err, cause error, words ...string) {
	t.Helper()
	if !errors.Is(err, cause) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Fatalf("got %v, want %v with %q", err, cause, words)
	}
}

func inProcess(t *testing.T, size int) []bootstrap.Bootstrap {
	t.Helper()
	boots, err := bootstrap.InProcess(size)
	expect(t, err, nil)
	return boots
}

// joinAll joins each bootstrap's rank with its own options, or with the last that are given.
func joinAll(t *testing.T, boots []bootstrap.Bootstrap, opts ...startup.Options) ([]*startup.Rank, []error) {
	ranks, errs := make([]*startup.Rank, len(boots)), make([]error, len(boots))
	var joining sync.WaitGroup
	for i, boot := range boots {
		joining.Go(func() {
			ranks[i], errs[i] = startup.Join(t.Context(), boot, opts[min(i, len(opts)-1)])
			if errs[i] == nil {
				t.Cleanup(func() { ranks[i].Abort(1, nil) })
			}
		})
	}
	joining.Wait()
	return ranks, errs
}

func mustJoin(t *testing.T, boots []bootstrap.Bootstrap, opts ...startup.Options) []*startup.Rank {
	t.Helper()
	ranks, errs := joinAll(t, boots, opts...)
	expect(t, errors.Join(errs...), nil)
	return ranks
}

func receive(t *testing.T, r *startup.Rank, from int) error {
	_, err := r.Engine().World().Recv(t.Context(), nil, pml.Layout{}, from, 0)
	return err
}

func TestConfigCarriesEverySettingOfTheEngine(t *testing.T) {
	cfg, err := startup.Config(bootstrap.Job{Rank: 2, Size: 3, Incarnation: 4, Secret: []byte("secret"), OneMachine: true}, env(
		"RAILYARD_TRANSPORTS=tcp", "RAILYARD_TCP_PORTS=40000-40099", "RAILYARD_TLS=on", "RAILYARD_CHECKSUM=always", "RAILYARD_NODE=here",
		"RAILYARD_PEER_TIMEOUT=7s", "RAILYARD_EAGER_LIMIT=1k", "RAILYARD_PIPELINE_LIMIT=2k", "RAILYARD_CHUNK_SIZE=3k", "RAILYARD_UNEXPECTED_LIMIT=1M"))
	expect(t, err, nil)
	r := cfg.Rails
	got := []any{
		r.Rank, r.Size, r.Incarnation, string(r.Secret), r.Node, r.TLS, r.PeerTimeout, cfg.Checksum,
		cfg.EagerLimit, cfg.PipelineLimit, cfg.ChunkSize, cfg.UnexpectedLimit,
	}
	want := []any{2, 3, uint32(4), "secret", "here", true, 7 * time.Second, pml.ChecksumAlways, 1 << 10, 2 << 10, 3 << 10, 1 << 20}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	if len(r.Transports) != 2 || r.Transports[1].Transport.Name != "tcp" || !r.Transports[1].Named || r.Transports[1].Settings["ports"] != "40000-40099" {
		t.Errorf("the transports are %+v", r.Transports)
	}
	if len(r.Interfaces) != 1 || !r.Interfaces[0].Addrs[0].Addr().IsLoopback() {
		t.Errorf("the interfaces of a job on one machine are %v", r.Interfaces)
	}
}

func TestSettingsBeatTheEnvironmentAndEnvHidesTheProcesses(t *testing.T) {
	t.Setenv("RAILYARD_NODE", "process")
	t.Setenv("RAILYARD_CHUNK_SIZE", "1")
	for _, c := range []struct {
		opts  startup.Options
		node  string
		chunk int
	}{
		{startup.Options{}, "process", 1},
		{startup.Options{Settings: map[string]string{"node": "setting"}}, "setting", 1},
		{env("RAILYARD_NODE=given"), "given", 0},
		{startup.Options{Env: []string{}, Settings: map[string]string{"NODE": "upper"}}, "upper", 0},
	} {
		cfg, err := startup.Config(soleJob, c.opts)
		if err != nil || cfg.Rails.Node != c.node || cfg.ChunkSize != c.chunk {
			t.Errorf("with %+v the node is %q and the chunk size %d: %v", c.opts, cfg.Rails.Node, cfg.ChunkSize, err)
		}
	}
}

func TestWhatCannotBeHonouredIsRefusedByName(t *testing.T) {
	for want, opts := range map[string]startup.Options{
		"RAILYARD_TLS":                       env("RAILYARD_TLS=perhaps"),
		`there is no transport "pigeon"`:     env("RAILYARD_TRANSPORTS=pigeon"),
		"RAILYARD_RECOVER: replay works":     env("RAILYARD_RECOVER=replay"),
		`Settings["tcp_ack_timeout"]`:        {Env: []string{}, Settings: map[string]string{"tcp_ack_timeout": "soon"}},
		"the nearest is RAILYARD_TLS":        {Env: []string{}, Settings: map[string]string{"RAILYARD_TLS": "on"}},
		"the nearest is RAILYARD_TRANSPORTS": {Env: []string{}, Settings: map[string]string{"transport": "tcp"}},
		`transport "Bad"`:                    {Env: []string{}, Plugins: []btl.Transport{{Name: "Bad"}}},
	} {
		_, err := startup.Config(soleJob, opts)
		expect(t, err, pml.ErrInvalid, want)
		_, err = startup.Join(t.Context(), nil, opts)
		expect(t, err, pml.ErrInvalid, "Join", want)
	}
	_, err := startup.Config(bootstrap.Job{}, env())
	expect(t, err, pml.ErrInvalid, "a job needs a secret")
}

func TestAVariableThatIsNoSettingDrawsAWarning(t *testing.T) {
	var log bytes.Buffer
	opts := env("RAILYARD_TSL=on")
	opts.Logger = slog.New(slog.NewTextHandler(&log, nil))
	if _, err := startup.Config(soleJob, opts); err != nil || !strings.Contains(log.String(), "the nearest is RAILYARD_TLS") {
		t.Errorf("got %v, and the log %q", err, &log)
	}
}

// A launcher keeps the function that answers its questions.
type launcher struct {
	control.NoLauncher
	dump func() []byte
}

func (l *launcher) OnQuestion(dump func() []byte) { l.dump = dump }

func TestAnEngineMadeFromConfigAnswersTheLauncher(t *testing.T) {
	job, asker := soleJob, new(launcher)
	job.Launcher = asker
	cfg, err := startup.Config(job, env("RAILYARD_TRANSPORTS=self", "RAILYARD_NODE=answering"))
	expect(t, err, nil)
	e, err := pml.New(t.Context(), cfg)
	expect(t, err, nil)
	defer e.Abort()
	if asker.dump == nil || !bytes.Contains(asker.dump(), []byte("answering")) {
		t.Error("the launcher gets no answer to its question")
	}
}

func TestJoinUsesThePluginsAndThePolicy(t *testing.T) {
	opts := env("RAILYARD_TRANSPORTS=local,tcp", "RAILYARD_TLS=on")
	opts.Plugins = []btl.Transport{self.Group()}
	opts.RailPolicy = func(bml.Pair, []bml.RailState) []int { return []int{0, 1} }
	ranks := mustJoin(t, inProcess(t, 2), opts)
	expect(t, ranks[0].Engine().World().Send(t.Context(), nil, pml.Layout{}, 1, 0, pml.Standard), nil)
	expect(t, receive(t, ranks[1], 0), nil)
	paths, tcp := ranks[0].Engine().Paths(1), ranks[0].Engine().Transports()[2].Rails[0]
	if paths[0].Role != bml.Standby || paths[2].FramesSent == 0 || !tcp.Info.Confidential {
		t.Errorf("the paths are %+v, and tcp is %+v", paths, tcp)
	}
}

func TestAnUnreachablePeersErrorSaysWhatTheSettingsLeftOut(t *testing.T) {
	ranks := mustJoin(t, inProcess(t, 2), env("RAILYARD_TRANSPORTS=^tcp", "RAILYARD_NODE=a"), env("RAILYARD_NODE=b"))
	expect(t, receive(t, ranks[0], 1), pml.ErrUnreachable,
		"tcp was left out: RAILYARD_TRANSPORTS excludes it", "netpoll was left out: it is used only when RAILYARD_TRANSPORTS names it")
}

func TestRanksLearnHowOthersEndWithoutHavingMetThem(t *testing.T) {
	ranks := mustJoin(t, inProcess(t, 3), env())
	expect(t, ranks[1].Close(t.Context()), nil)
	expect(t, receive(t, ranks[0], 1), pml.ErrPeerClosed)
	ranks[2].Abort(1000, errors.New("out of luck"))
	expect(t, receive(t, ranks[0], 2), pml.ErrPeerFailed, "code 1:", "out of luck")
	expect(t, errors.Join(ranks[1].Close(t.Context()), ranks[2].Close(t.Context())), nil)
}

// An unsupervised bootstrap tells nothing of how the other ranks end.
type unsupervised struct{ bootstrap.Bootstrap }

func (u unsupervised) Job() bootstrap.Job {
	job := u.Bootstrap.Job()
	job.Supervised = false
	return job
}

func TestWithNoLauncherAnAbortReachesOnEnding(t *testing.T) {
	boots, endings := inProcess(t, 2), make(chan pml.Ending, 1)
	listening := env()
	listening.OnEnding = func(news pml.Ending) { endings <- news }
	ranks := mustJoin(t, []bootstrap.Bootstrap{unsupervised{boots[0]}, unsupervised{boots[1]}}, listening, env())
	ranks[1].Abort(9, errors.New("out of luck"))
	if news := <-endings; news.Code != 9 || !strings.Contains(news.Err.Error(), "out of luck") {
		t.Errorf("got %+v", news)
	}
}

func TestAFailedJoinHoldsNothingAndHangsNobody(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	l, err := net.Listen("tcp", "127.0.0.1:0")
	expect(t, err, nil)
	bad := env("RAILYARD_CHECKSUM=sometimes")
	bad.Listener = l
	_, errs := joinAll(t, inProcess(t, 2), env(), bad)
	for rank, err := range errs {
		if err == nil || !strings.Contains(err.Error(), "rank 1") || !strings.Contains(err.Error(), "RAILYARD_CHECKSUM") {
			t.Errorf("rank %d got %v", rank, err)
		}
	}
	expect(t, l.Close(), net.ErrClosed)

	_, err = startup.Join(t.Context(), inProcess(t, 2)[0], env("RAILYARD_START_TIMEOUT=1ms"))
	expect(t, err, context.DeadlineExceeded, "RAILYARD_START_TIMEOUT")
}

func TestARuntimeOverAJoinedEngineEndsThroughItsBootstrap(t *testing.T) {
	ranks := mustJoin(t, inProcess(t, 4), env())
	over := func(r *startup.Rank) *mpi.Runtime {
		rt, err := mpi.FromEngine(r.Engine())
		expect(t, err, nil)
		return rt
	}
	expect(t, over(ranks[1]).Close(t.Context()), nil)
	expect(t, receive(t, ranks[0], 1), pml.ErrPeerClosed)
	over(ranks[2]).World().Abort(9)
	expect(t, receive(t, ranks[0], 2), pml.ErrPeerFailed, "code 9")
	last := over(ranks[3])
	expect(t, errors.Join(ranks[3].Close(t.Context()), last.Close(t.Context())), nil)
}

func TestCheckpointsOverAJoinedEngineFollowItsSettings(t *testing.T) {
	opts, ctx := env("RAILYARD_CKPT_DIR="+t.TempDir(), "RAILYARD_LOG=error"), t.Context()
	for run := range 2 {
		rank := mustJoin(t, inProcess(t, 1), opts)[0]
		rt, err := mpi.FromEngine(rank.Engine())
		expect(t, err, nil)
		m, err := ckpt.Open(ctx, rt.World(), ckpt.Config{})
		expect(t, err, nil)
		runs := 0
		expect(t, m.Protect("runs", &runs), nil)
		if _, err := m.Restore(ctx); err != nil || runs != run {
			t.Fatalf("run %d has restored %d: %v", run, runs, err)
		}
		runs++
		expect(t, errors.Join(m.Save(ctx), m.Close(ctx), rank.Close(ctx)), nil)
	}
}

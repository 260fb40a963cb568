package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/internal/testing/sim/coro"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/self"
)

// recordLog returns an option for a log, and a function that reads it once the job is over.
func recordLog() (mpi.Option, func() string) {
	var log bytes.Buffer
	return mpi.WithLogger(slog.New(slog.NewTextHandler(&log, nil))), log.String
}

// initRanks calls Init for each rank of one job, with that rank's options.
func initRanks(t *testing.T, opts ...[]mpi.Option) ([]*mpi.Runtime, []error) {
	t.Helper()
	boots, err := bootstrap.InProcess(len(opts))
	if err != nil {
		t.Fatal(err)
	}
	runtimes, errs := make([]*mpi.Runtime, len(opts)), make([]error, len(opts))
	var wg sync.WaitGroup
	for rank, boot := range boots {
		wg.Go(func() {
			ctx, cancel := context.WithCancel(t.Context()) // bounds start-up only
			defer cancel()
			runtimes[rank], errs[rank] = mpi.Init(ctx, append([]mpi.Option{mpi.WithEnv(nil), mpi.WithBootstrap(boot)}, opts[rank]...)...)
		})
	}
	wg.Wait()
	return runtimes, errs
}

func passToken(ctx context.Context, c *mpi.Comm) error {
	token, left := []int{c.Rank()}, (c.Rank()+c.Size()-1)%c.Size()
	if _, err := mpi.SendrecvReplace(ctx, c, token, (c.Rank()+1)%c.Size(), 0, left, 0); err != nil || token[0] == left {
		return err
	}
	return fmt.Errorf("got token %d from rank %d", token[0], left)
}

func TestEverySettingHasItsOption(t *testing.T) {
	source, err := os.ReadFile("option.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range settings.Table() {
		if e.Option != "" && !strings.Contains(e.Option, ".") && !bytes.Contains(source, []byte("\nfunc "+e.Option+"(")) {
			t.Errorf("%s has no option %s", e.Variable(), e.Option)
		}
	}
	for name, bad := range map[string]mpi.Option{
		"WithTransports":       mpi.WithTransports("pigeon"),
		"WithInterfaces":       mpi.WithInterfaces("no-such-nic"),
		"WithChecksum":         mpi.WithChecksum("sometimes"),
		"WithFaults":           mpi.WithFaults("drop=2"),
		"WithPeerTimeout":      mpi.WithPeerTimeout(0),
		"WithStartTimeout":     mpi.WithStartTimeout(-time.Second),
		"WithRecovery":         mpi.WithRecovery("retry"),
		"WithEagerLimit":       mpi.WithEagerLimit(-1),
		"WithPipelineLimit":    mpi.WithPipelineLimit(1 << 30),
		"WithChunkSize":        mpi.WithChunkSize(-1),
		"WithUnexpectedLimit":  mpi.WithUnexpectedLimit(1),
		"WithTransportSetting": mpi.WithTransportSetting("shm", "cma", "maybe"),
		`transport "Bad"`:      mpi.WithPlugin(btl.Transport{Name: "Bad"}),
	} {
		expectCause(t, lastOf2(mpi.Init(t.Context(), mpi.WithEnv(nil), mpi.Option{}, bad)), mpi.ErrInvalid, name)
		expectCause(t, mpi.RunLocal(t.Context(), 2, passToken, mpi.WithEnv(nil), bad), mpi.ErrInvalid, name)
	}
}

func TestOptionsBeatTheEnvironmentAndWithEnvHidesIt(t *testing.T) {
	t.Setenv("RAILYARD_NODE", "from-process")
	logger, log := recordLog()
	for want, opts := range map[string][]mpi.Option{
		"from-process": nil,
		"from-env":     {mpi.WithEnv([]string{"RAILYARD_NODE=from-env", "RAILYARD_NOSE=x"}), logger},
		"from-option":  {mpi.WithNode("from-option"), mpi.WithEnv([]string{"RAILYARD_NODE=from-env"})},
	} {
		expectCause(t, mpi.RunLocal(t.Context(), 2, func(_ context.Context, c *mpi.Comm) error {
			expectEqual(t, c.Runtime().Node(1-c.Rank()), want)
			return nil
		}, opts...), nil)
	}
	expectEqual(t, strings.Count(log(), "RAILYARD_NOSE; the nearest is RAILYARD_NODE"), 1)
	t.Setenv("RAILYARD_CHECKSUM", "bad")
	t.Setenv("RAILYARD_RANK", "3")
	expectEqual(t, soleRank(t).Size(), 1)
}

func TestTransportsSeeTheEnvironmentOfWithEnv(t *testing.T) {
	t.Setenv("HIDDEN", "1")
	var given, hidden bool
	spy := btl.Transport{Name: "spy", Open: func(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
		_, given = cfg.Settings.LookupEnv("GIVEN")
		_, hidden = cfg.Settings.LookupEnv("HIDDEN")
		return nil, errors.New("it has seen enough")
	}}
	if _, err := mpi.Init(t.Context(), mpi.WithEnv([]string{"GIVEN=1"}), mpi.WithPlugin(spy)); err == nil || !given || hidden {
		t.Errorf("it saw the given variable: %v, and the hidden one: %v; Init gave %v", given, hidden, err)
	}
}

func TestRunLocalUsesTheTransportsChosen(t *testing.T) {
	plugin := self.Group()
	plugin.Name, plugin.OptIn = "mine", true
	for want, opt := range map[string]mpi.Option{
		"local self": {},
		"mine self":  mpi.WithPlugin(plugin),
		"self tcp":   mpi.WithTransports("^shm", "^xpmem"),
	} {
		expectCause(t, mpi.RunLocal(t.Context(), 2, func(ctx context.Context, c *mpi.Comm) error {
			var names []string
			for _, state := range c.Runtime().Transports() {
				names = append(names, state.Name)
			}
			expectEqual(t, strings.Join(names, " "), want)
			expectEqual(t, len(c.Runtime().Paths(1-c.Rank())) > 0 && c.Runtime().Paths(2) == nil, true)
			return passToken(ctx, c)
		}, mpi.WithEnv(nil), opt), nil)
	}
}

func TestFaultsAreAnnouncedAndWrapAllButSelf(t *testing.T) {
	logger, log := recordLog()
	expectCause(t, mpi.RunLocal(t.Context(), 2, func(ctx context.Context, c *mpi.Comm) error {
		for _, state := range c.Runtime().Transports() {
			expectEqual(t, state.Rails[0].Info.Delivery == btl.BestEffort, state.Name != "self")
		}
		return passToken(ctx, c)
	}, mpi.WithEnv([]string{"RAILYARD_FAULTS=dup=0.5,seed=1"}), logger), nil)
	expectEqual(t, strings.Contains(log(), "injecting faults") && strings.Contains(log(), "dup=0.5"), true)
}

func TestAFailedInitReleasesEverythingAndHangsNobody(t *testing.T) {
	broken := btl.Transport{Name: "broken", Open: func(context.Context, *btl.Config) ([]btl.Module, error) {
		return nil, errors.New("no such device")
	}}
	for cause, bad := range map[string]mpi.Option{"WithEagerLimit": mpi.WithEagerLimit(-1), "no such device": mpi.WithPlugin(broken)} {
		before := goleak.IgnoreCurrent()
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		_, errs := initRanks(t, nil, []mpi.Option{bad, mpi.WithListener(l)}, nil)
		for rank, err := range errs {
			if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "rank 1") {
				t.Errorf("rank %d: got %v, want rank 1's %s", rank, err, cause)
			}
		}
		expectCause(t, l.Close(), net.ErrClosed)
		goleak.VerifyNone(t, before)
	}
}

func TestAFailedInitLogsItsCauseBeforeASchedulerCanKillIt(t *testing.T) {
	broken := btl.Transport{Name: "broken", Open: func(context.Context, *btl.Config) ([]btl.Module, error) {
		return nil, errors.New("no such device")
	}}
	for cause, bad := range map[string]mpi.Option{"WithEagerLimit": mpi.WithEagerLimit(-1), "no such device": mpi.WithPlugin(broken)} {
		for env, want := range map[string]bool{"PMI_FD=5": true, "PMIX_RANK=0": true, "HOME=/": false} {
			boots, err := bootstrap.InProcess(1)
			if err != nil {
				t.Fatal(err)
			}
			logger, log := recordLog()
			var lastWords string
			boot := killingBootstrap{boots[0], func() { lastWords = log() }}
			if _, err := mpi.Init(t.Context(), mpi.WithEnv([]string{env}), mpi.WithBootstrap(boot), logger, bad); err == nil {
				t.Fatalf("Init did not fail with %s", cause)
			}
			if strings.Contains(lastWords, cause) != want {
				t.Errorf("with %s and %s, the log at the abort was %q", env, cause, lastWords)
			}
		}
	}
}

// A killingBootstrap calls kill where a scheduler would end the process.
type killingBootstrap struct {
	bootstrap.Bootstrap
	kill func()
}

func (b killingBootstrap) Abort(code int, reason string) error {
	b.kill()
	return b.Bootstrap.Abort(code, reason)
}

func TestTheHostsListenerIsUsedAndClosed(t *testing.T) {
	var listeners []net.Listener
	var opts [][]mpi.Option
	for range 2 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		listeners, opts = append(listeners, l), append(opts, []mpi.Option{mpi.WithListener(l), mpi.WithTransports("tcp")})
	}
	runtimes, errs := initRanks(t, opts...)
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	// A stranger on the given listener is greeted by the transport's handshake.
	stranger, err := net.Dial("tcp", listeners[0].Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	expectCause(t, errors.Join(stranger.SetDeadline(time.Now().Add(time.Minute)), lastOf2(stranger.Read(make([]byte, 1)))), nil)
	for rank, rt := range runtimes {
		expectCause(t, rt.Close(t.Context()), nil)
		expectCause(t, listeners[rank].Close(), net.ErrClosed)
	}
}

func TestWithRootBeatsTheEnvironment(t *testing.T) {
	env := mpi.WithEnv([]string{"RAILYARD_RANK=7", "RAILYARD_SIZE=2"})
	// A job of one has nobody to listen for, and so never uses the address.
	rt, err := mpi.Init(t.Context(), env, mpi.WithRoot("127.0.0.1:1", 0, 1, "secret"))
	if err != nil {
		t.Fatal(err)
	}
	expectEqual(t, rt.World().Size(), 1)
	expectCause(t, rt.Close(t.Context()), nil)
}

func TestStartIsBounded(t *testing.T) {
	boots, err := bootstrap.InProcess(2)
	if err != nil {
		t.Fatal(err)
	}
	_, err = mpi.Init(t.Context(), mpi.WithEnv(nil), mpi.WithBootstrap(boots[0]), mpi.WithStartTimeout(time.Millisecond))
	expectCause(t, err, context.DeadlineExceeded, "RAILYARD_START_TIMEOUT")
}

func TestAbortUnderInitReturnsAndTellsTheOthers(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	quiet := []mpi.Option{mpi.WithLogLevel(slog.LevelError)}
	runtimes, errs := initRanks(t, quiet, quiet)
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	ctx, survivor, quitter := t.Context(), runtimes[0], runtimes[1]
	events, stop := survivor.Subscribe()
	defer stop()
	pending := []mpi.Request{mpi.Irecv(survivor.World(), []int{}, 1, 77), mpi.Irecv(quitter.World(), []int{}, 0, 0)}
	expectEqual(t, strings.Contains(survivor.Dump().String(), "77"), true)
	quitter.World().Abort(3)
	expectCause(t, lastOf2(pending[0].Wait(ctx)), mpi.ErrPeerFailed, "code 3")
	expectCause(t, lastOf2(pending[1].Wait(ctx)), mpi.ErrClosed)
	for e := range events {
		if e.Kind == bml.PeerFailed && e.Peer == 1 {
			break
		}
	}
	expectCause(t, quitter.Close(ctx), mpi.ErrClosed)
	expectCause(t, survivor.Close(ctx), nil)
}

func TestUnfinishedBusinessFailsCloseButOnlyWarnsARun(t *testing.T) {
	leave := func(ctx context.Context, c *mpi.Comm) error {
		return errors.Join(mpi.Send(ctx, c, []int{1}, 0, 0), lastOf2(mpi.Probe[int](ctx, c, 0, 0)))
	}
	runtimes, errs := initRanks(t, nil)
	expectCause(t, errors.Join(errs[0], leave(t.Context(), runtimes[0].World())), nil)
	expectCause(t, runtimes[0].Close(t.Context()), mpi.ErrUnfinished)

	logger, log := recordLog()
	expectCause(t, mpi.RunLocal(t.Context(), 1, leave, mpi.WithEnv(nil), logger), nil)
	expectEqual(t, strings.Contains(log(), "unfinished"), true)
}

func TestRunLocalReturnsTheFirstCauseAndHangsNobody(t *testing.T) {
	errOwn := errors.New("out of coffee")
	for want, fail := range map[string]func(*mpi.Comm) error{
		"rank 2: out of coffee":                func(*mpi.Comm) error { return errOwn },
		"rank 2: panic: out of coffee\n":       func(*mpi.Comm) error { panic(errOwn) },
		"rank 2: its goroutine ended":          func(*mpi.Comm) error { runtime.Goexit(); return nil },
		"rank 2: aborted the job with code 7":  func(c *mpi.Comm) error { c.Abort(7); return nil },
		"rank 2: aborted the job with code 1":  func(c *mpi.Comm) error { c.Abort(256); return errOwn },
		"rank 2: revoked first: out of coffee": func(c *mpi.Comm) error { c.Revoke(); return fmt.Errorf("revoked first: %w", errOwn) },
	} {
		before := goleak.IgnoreCurrent()
		err := mpi.RunLocal(t.Context(), 4, func(ctx context.Context, c *mpi.Comm) error {
			if c.Rank() == 2 {
				return fail(c)
			}
			return lastOf2(mpi.Recv(ctx, c, []int{}, (c.Rank()+1)%4, 0))
		}, mpi.WithEnv(nil), mpi.WithLogLevel(slog.LevelError+1))
		if err == nil || !strings.HasPrefix(err.Error(), want) || errors.Is(err, errOwn) != strings.Contains(want, "coffee") {
			t.Errorf("got %v, want %s", err, want)
		}
		goleak.VerifyNone(t, before)
	}
}

func TestRunLocalEndsRanksThatIgnoreTheirContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var started sync.WaitGroup
	started.Add(2)
	err := mpi.RunLocal(ctx, 2, func(ctx context.Context, c *mpi.Comm) error {
		started.Done()
		started.Wait()
		cancel()
		return lastOf2(mpi.Recv(context.WithoutCancel(ctx), c, []int{}, 1-c.Rank(), 0))
	}, mpi.WithEnv(nil), mpi.WithLogLevel(slog.LevelError))
	expectCause(t, err, context.Canceled)
}

func TestRunLocalLetsSurvivorsContinue(t *testing.T) {
	survived := make([]bool, 3)
	err := mpi.RunLocal(t.Context(), 3, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 1 {
			return errors.New("gone")
		}
		expectCause(t, lastOf2(mpi.Recv(ctx, c, []int{}, 1, 0)), mpi.ErrPeerFailed)
		_, err := mpi.SendrecvReplace(ctx, c, []int{1}, 2-c.Rank(), 0, 2-c.Rank(), 0)
		survived[c.Rank()] = err == nil
		return err
	}, mpi.WithEnv(nil), mpi.WithRecovery(mpi.RecoverContinue), mpi.WithLogLevel(slog.LevelError))
	expectEqual(t, fmt.Sprint(err), "rank 1: gone")
	expectEqual(t, slices.Index(survived, false) == 1 && survived[2], true)
}

func TestARankThatLeftUncontactedIsClosedAndNotUnreachable(t *testing.T) {
	onRanks(t, 4, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() > 0 {
			expectCause(t, lastOf2(mpi.Recv(ctx, c, []int{}, c.Rank()-1, 0)), mpi.ErrPeerClosed)
		}
		return nil
	})
}

func TestRunLocalRepeatsExactlyOnASimulatedScheduler(t *testing.T) {
	run := func(seed uint64) uint64 {
		loop := coro.NewLoop(seed)
		defer loop.Release()
		process := loop.NewProcess("job")
		ctx, patient := t.Context(), context.Background()
		err := errors.New("RunLocal did not return")
		process.Go(func() {
			err = mpi.RunLocal(ctx, 4, func(ctx context.Context, c *mpi.Comm) error {
				if err := passToken(ctx, c); err != nil || c.Rank() == 3 {
					return errors.Join(err, errors.New("gone"))
				}
				return lastOf2(mpi.Recv(patient, c, []int{}, (c.Rank()+1)%3, 1))
			}, mpi.WithEnv(nil), mpi.WithInternal(inside.Options{Scheduler: process}))
		})
		if stuck := loop.Run(time.Minute, 1e6); stuck != nil || fmt.Sprint(err) != "rank 3: gone" {
			t.Errorf("seed %d: %v, %v", seed, stuck, err)
		}
		return loop.Digest()
	}
	for seed := range uint64(20) {
		if first := run(seed); run(seed) != first {
			t.Errorf("seed %d ran in two ways", seed)
		}
	}
}

func TestRunLocalRefusesWhatItCannotDo(t *testing.T) {
	env := mpi.WithEnv(nil)
	expectCause(t, mpi.RunLocal(t.Context(), 0, passToken, env), mpi.ErrInvalid)
	expectCause(t, mpi.RunLocal(t.Context(), 1, nil, env), mpi.ErrInvalid)
	expectCause(t, mpi.RunLocal(t.Context(), 2, passToken, env, mpi.WithRoot("127.0.0.1:1", 0, 2, "s")), mpi.ErrInvalid, "WithRoot")
	expectCause(t, mpi.RunLocal(endedContext(t), 2, passToken, env), context.Canceled)
}

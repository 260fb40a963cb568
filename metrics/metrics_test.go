package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/metrics"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
	"github.com/railyard-mpi/railyard/transports/faulty"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// scrape reads the page that Prometheus would, and gives an error for each pattern that
// is no line of it.
func scrape(registry *prometheus.Registry, lines ...string) (err error) {
	w := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest("GET", "/", nil))
	page := w.Body.String()
	for _, line := range lines {
		if !regexp.MustCompile("(?m)^" + line + "$").MatchString(page) {
			err = errors.Join(err, fmt.Errorf("no line is %s in:\n%s", line, page))
		}
	}
	return err
}

func TestRanksShareARegistryAndOutliveTheirJob(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		if err := registry.Register(metrics.NewCollector(world.Runtime())); err != nil {
			return err
		}
		if world.Rank() == 0 {
			return errors.Join(mpi.Send(ctx, world, make([]byte, 5000), 1, 0), world.Barrier(ctx))
		}
		if _, err := mpi.Probe[byte](ctx, world, 0, 0); err != nil {
			return err
		}
		missing := scrape(registry,
			`railyard_unexpected_messages{rank="1"} [12]`, // the barrier may have come too
			`railyard_rail_up{rail="tcp lo\d*",rank="0"} 1`,
			`railyard_rail_sent_bytes_total{rail="tcp lo\d*",rank="0"} [1-9]\d{3,}`)
		_, _, err := mpi.RecvSlice[byte](ctx, world, 0, 0)
		return errors.Join(missing, err, world.Barrier(ctx))
	}, mpitest.Options(mpi.WithTransports("tcp")))

	if err := scrape(registry, `railyard_messages_sent_total{rank="0"} [1-9]`, `railyard_failed_ranks{rank="1"} 0`); err != nil {
		t.Error(err)
	}
	if problems, err := testutil.GatherAndLint(registry); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestADeathIsCounted(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			mpitest.Die(ctx)
		}
		if _, err := mpi.Recv[byte](ctx, world, nil, 1, 0); !errors.Is(err, mpi.ErrPeerFailed) {
			return errors.Join(errors.New("the receive did not report the death"), err)
		}
		return scrape(registryOf(world), `railyard_failed_ranks{rank="0"} 1`)
	}, mpitest.ExpectDeath(1))
}

func registryOf(world *mpi.Comm) *prometheus.Registry {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.NewCollector(world.Runtime()))
	return registry
}

// onRail returns tcp with another name for its rail.
func onRail(name string) btl.Transport {
	t := tcp.Transport()
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := tcp.Transport().Open(ctx, cfg)
		for i, m := range modules {
			modules[i] = renamed{m, name}
		}
		return modules, err
	}
	return t
}

type renamed struct {
	btl.Module
	name string
}

func (r renamed) Info() btl.Info {
	info := r.Module.Info()
	info.Rail = r.name
	return info
}

func TestARailsNameStaysText(t *testing.T) {
	for name, label := range map[string]string{
		"a\"} 7\nb\\": `"tcp a\"} 7\nb\\"`,
		"caf\xe9":     `"\"tcp caf\\xe9\""`,
	} {
		mpitest.Run(t, 2, func(_ context.Context, world *mpi.Comm) error {
			return scrape(registryOf(world), `railyard_rail_up{rail=`+regexp.QuoteMeta(label)+`,rank="."} 1`)
		}, mpitest.Options(mpi.WithPlugin(onRail(name)), mpi.WithTransports("tcp")))
	}
}

func TestAFailedPathIsCounted(t *testing.T) {
	broken := faulty.Wrap(tcp.Transport(), faulty.Plan{Error: 1})
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			_, err := mpi.Recv[byte](ctx, world, nil, 0, 0)
			return errors.Join(err, world.Barrier(ctx))
		}
		// The message arrives only once the standby has taken over.
		err := mpi.Ssend[byte](ctx, world, nil, 1, 0)
		missing := scrape(registryOf(world),
			`railyard_rail_paths_down{rail="tcp lo\d*",rank="0"} 1`, `railyard_rail_paths_down{rail="netpoll lo\d*",rank="0"} 0`)
		return errors.Join(err, missing, world.Barrier(ctx))
	}, mpitest.Options(mpi.WithPlugin(broken), mpi.WithTransports("tcp", "netpoll")), mpitest.Env("RAILYARD_LOG=off"))
}

func TestANilRuntimeIsRefused(t *testing.T) {
	if err := prometheus.NewRegistry().Register(metrics.NewCollector(nil)); err == nil || !strings.Contains(err.Error(), "the runtime is nil") {
		t.Errorf("Register gave %v", err)
	}
}

func TestThePageNamesOnlyMetricsThatExist(t *testing.T) {
	manual, err := os.ReadFile("../docs/metrics.md")
	names := regexp.MustCompile(`railyard_\w+`).FindAllString(string(manual), -1)
	if len(names) == 0 {
		t.Fatalf("the page names no metric: %v", err)
	}
	mpitest.Run(t, 1, func(_ context.Context, world *mpi.Comm) error {
		for i, name := range names {
			names[i] = "# TYPE " + name + ` \w+`
		}
		return scrape(registryOf(world), names...)
	})
}

package mpi

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/settings"
)

func configOf(t *testing.T, env ...string) *config {
	t.Helper()
	o := gatherOptions([]Option{WithEnv(env)})
	cfg, err := newConfig(o, o.environment())
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestLevelsAndDurationsMayBeSpelledOut(t *testing.T) {
	cfg := configOf(t, "RAILYARD_LOG=Warning", "RAILYARD_PEER_TIMEOUT=45 sec", "RAILYARD_TCP_ACK_TIMEOUT=500 msec")
	if !cfg.logger.Enabled(t.Context(), slog.LevelWarn) || cfg.logger.Enabled(t.Context(), slog.LevelInfo) {
		t.Error("the level is not warn")
	}
	if got := cfg.settings.Duration(settings.PeerTimeout); got != 45*time.Second {
		t.Errorf("the peer timeout is %v", got)
	}
}

func TestWithEnvDecidesWhereTheReplayLogSpills(t *testing.T) {
	t.Setenv("TMPDIR", "/of/the/process")
	for variable, want := range map[string]string{"OTHER=": "/var/tmp", "TMPDIR=/given": "/given"} {
		rt := Runtime{settings: configOf(t, "RAILYARD_RECOVER=replay", variable).settings}
		if got := rt.replayConfig(bootstrap.Job{Replaces: true}).Dir; got != want {
			t.Errorf("with %s the directory is %s, want %s", variable, got, want)
		}
	}
}

func TestTransportsSeeTheEnvironmentOfWithEnv(t *testing.T) {
	t.Setenv("HIDDEN", "1")
	var given, hidden bool
	spy := btl.Transport{Name: "spy", Open: func(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
		_, given = cfg.Settings.LookupEnv("GIVEN")
		_, hidden = cfg.Settings.LookupEnv("HIDDEN")
		return nil, errors.New("it has seen enough")
	}}
	if _, err := Init(t.Context(), WithEnv([]string{"GIVEN=1"}), WithPlugin(spy)); err == nil || !given || hidden {
		t.Errorf("it saw the given variable: %v, and the hidden one: %v; Init gave %v", given, hidden, err)
	}
}

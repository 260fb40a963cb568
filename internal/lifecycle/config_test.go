package lifecycle

import (
	"log/slog"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/settings"
)

func configOf(t *testing.T, env ...string) *Config {
	t.Helper()
	cfg, err := NewConfig(Options{Env: settings.NewEnvironment(env, nil)})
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

func TestTheGivenEnvironmentDecidesWhereTheReplayLogSpills(t *testing.T) {
	t.Setenv("TMPDIR", "/of/the/process")
	for variable, want := range map[string]string{"OTHER=": "/var/tmp", "TMPDIR=/given": "/given"} {
		r := Rank{settings: configOf(t, "RAILYARD_RECOVER=replay", variable).settings}
		if got := r.replayConfig(bootstrap.Job{Replaces: true}).Dir; got != want {
			t.Errorf("with %s the directory is %s, want %s", variable, got, want)
		}
	}
}

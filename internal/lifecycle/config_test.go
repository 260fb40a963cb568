package lifecycle

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/wrap"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/transports/tcp"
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

func TestASettingThatAWrapperDoesNotInheritDrawsAWarning(t *testing.T) {
	traced := wrap.Transport(tcp.Transport(), wrap.Wrapper{Name: "traced"})
	const warning = "RAILYARD_TCP_PORTS has no effect on the transport tracedtcp, which takes RAILYARD_TRACEDTCP_PORTS"
	for env, want := range map[string]int{
		"RAILYARD_TRANSPORTS=tracedtcp":                                1,
		"RAILYARD_TRANSPORTS=tracedtcp RAILYARD_TRACEDTCP_PORTS=40001": 0,
		"RAILYARD_TRANSPORTS=tracedtcp,tcp":                            0,
		"RAILYARD_TRANSPORTS=shm":                                      0,
	} {
		var log strings.Builder
		_, err := NewConfig(Options{
			Env:     settings.NewEnvironment(append(strings.Fields(env), "RAILYARD_TCP_PORTS=40000"), nil),
			Plugins: []btl.Transport{traced}, Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		if err != nil || strings.Count(log.String(), warning) != want || strings.Count(log.String(), "\n") != want {
			t.Errorf("%s gives %v, and the log:\n%s", env, err, &log)
		}
	}
}

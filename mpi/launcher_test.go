package mpi_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/mpi"
)

// A launchedBootstrap has a launcher, which keeps the function that answers its questions.
type launchedBootstrap struct {
	bootstrap.Watcher
	control.NoLauncher
	dump func() []byte
}

func (l *launchedBootstrap) OnQuestion(dump func() []byte) { l.dump = dump }

func (l *launchedBootstrap) Job() bootstrap.Job {
	job := l.Watcher.Job()
	job.Launcher = l
	return job
}

func TestAWrapperKeepsTheLauncherAndIsWarnedOfHidingWatch(t *testing.T) {
	boots, err := bootstrap.InProcess(1)
	if err != nil {
		t.Fatal(err)
	}
	inner := &launchedBootstrap{Watcher: boots[0].(bootstrap.Watcher)}
	wrapper := struct{ bootstrap.Bootstrap }{inner}
	var log bytes.Buffer
	rt, err := mpi.Init(t.Context(), mpi.WithEnv(nil), mpi.WithTransports("self"),
		mpi.WithBootstrap(wrapper), mpi.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	if err != nil {
		t.Fatal(err)
	}
	if inner.dump == nil || len(inner.dump()) == 0 {
		t.Error("the launcher gets no answer to its question")
	}
	expectCause(t, rt.Close(t.Context()), nil)
	if !strings.Contains(log.String(), "no bootstrap.Watcher") {
		t.Errorf("the log has no warning: %q", &log)
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/startup"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// pigeon returns a plugin that prints its settings as it opens.
func pigeon() btl.Transport {
	t := tcp.Transport()
	open := t.Open
	t.Name, t.Summary, t.OptIn = "pigeon", "frames on the wing", true
	t.Settings = append(t.Settings,
		btl.Setting{Key: "flock_size", Kind: btl.Count, Default: "3", Max: 50, Usage: "birds to a rank"},
		btl.Setting{Key: "fate", Default: "home"})
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		fmt.Println("a flock of", cfg.Settings.Int("flock_size"))
		switch cfg.Settings.Text("fate") {
		case "hawk":
			return nil, errors.New("a hawk is about")
		case "crash":
			os.Exit(9)
		case "lost":
			time.Sleep(time.Hour)
		}
		return open(ctx, cfg)
	}
	return t
}

// plugged is the scripts' program with a plugin. Its argument says how it starts the runtime.
// Its work is to make the file "ran", which it does even if the start fails.
func plugged() {
	ctx, with := context.Background(), mpi.WithPlugin(pigeon())
	work := func(context.Context, *mpi.Comm) error { return os.WriteFile("ran", nil, 0o600) }
	var err error
	switch os.Args[1] {
	case "registered":
		btl.Register(pigeon())
		mpi.Main(work)
	case "option":
		mpi.Main(work, with, mpi.WithTransportSetting("pigeon", "flock_size", "9"))
	case "init":
		signal.Ignore(syscall.SIGTERM)
		_, err = mpi.Init(ctx, with, mpi.WithEnv(nil))
	case "local":
		err = mpi.RunLocal(ctx, 1, work, with)
	case "twice":
		mpi.Main(func(ctx context.Context, _ *mpi.Comm) error { return mpi.RunLocal(ctx, 1, work) }, with)
	case "pml":
		_, err = startup.Config(bootstrap.Job{Size: 1, Secret: []byte("s")}, startup.Options{Plugins: []btl.Transport{pigeon()}})
	case "invalid":
		_, err = mpi.Init(ctx, mpi.WithPlugin(btl.Transport{Name: "Bad"}))
	case "leave":
		return
	case "fail":
		os.Exit(3)
	case "idle":
		time.Sleep(time.Hour)
	}
	if err := errors.Join(work(ctx, nil), err); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

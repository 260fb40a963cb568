package mpi

import (
	"os"
	"os/signal"
	"syscall"
)

// A savingBootstrap has a launcher that gives a rank time to save before it ends.
type savingBootstrap interface{ Saving(on bool) }

// trap lets a checkpoint manager answer signals, if the process is Main's. A second
// SIGTERM has its usual effect.
func (rt *Runtime) trap(save, stop func()) (release func()) {
	if !rt.ownsProcess {
		return func() {}
	}
	saves, stops, done := make(chan os.Signal, 1), make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(saves, syscall.SIGUSR1)
	signal.Notify(stops, syscall.SIGTERM)
	// Only now, since a launcher that is stopping the job answers with SIGTERM at once.
	launcher, launched := rt.boot.(savingBootstrap)
	if launched && rt.traps.Inc() == 1 {
		launcher.Saving(true)
	}
	go func() {
		for {
			select {
			case <-saves:
				save()
			case <-stops:
				signal.Stop(stops)
				stop()
			case <-done:
				return
			}
		}
	}()
	return func() {
		signal.Stop(saves)
		signal.Stop(stops)
		close(done)
		if launched && rt.traps.Dec() == 0 {
			launcher.Saving(false)
		}
	}
}

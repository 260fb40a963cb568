package mpi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/railyard-mpi/railyard/internal/inside"
)

// managers is a runtime's open checkpoint managers. Under Main they answer its signals.
type managers struct {
	mu   sync.Mutex
	open []*inside.Manager
	// signals is not nil while the process catches SIGTERM and SIGUSR1.
	signals chan os.Signal
	// stopping is set for good by a SIGTERM, or by a stop. The signals then stay caught,
	// since more may come: Slurm sends two, and a launcher passes on its own copy.
	stopping bool
	futile   bool
}

func (rt *Runtime) attach(m *inside.Manager) (detach func()) {
	ms := &rt.managers
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.open = append(ms.open, m)
	if ms.stopping && rt.ownsProcess {
		m.Stop()
	}
	if ms.signals == nil && rt.ownsProcess {
		ms.signals = make(chan os.Signal, 8)
		signal.Notify(ms.signals, syscall.SIGUSR1, syscall.SIGTERM)
		go ms.answer(ms.signals)
		// Only now, since a launcher that is stopping the job answers with SIGTERM at once.
		rt.life.Launcher().Saving(true)
	}
	return func() { rt.detach(m) }
}

func (rt *Runtime) detach(m *inside.Manager) {
	ms := &rt.managers
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.open = slices.DeleteFunc(ms.open, func(other *inside.Manager) bool { return other == m })
	if ms.signals != nil && len(ms.open) == 0 && !ms.stopping {
		signal.Stop(ms.signals)
		close(ms.signals)
		ms.signals = nil
		rt.life.Launcher().Saving(false)
	}
}

func (ms *managers) answer(signals <-chan os.Signal) {
	for s := range signals {
		ms.mu.Lock()
		ms.stopping = ms.stopping || s == syscall.SIGTERM
		for _, m := range ms.open {
			if s == syscall.SIGTERM {
				m.Stop()
			} else {
				m.Save()
			}
		}
		ms.mu.Unlock()
	}
}

func (rt *Runtime) holdSIGTERM() {
	rt.managers.mu.Lock()
	defer rt.managers.mu.Unlock()
	rt.managers.stopping = true
}

func (rt *Runtime) futile(is bool) {
	ms := &rt.managers
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if is != ms.futile {
		ms.futile = is
		rt.life.Launcher().Futile(is)
	}
}

// leaveManagers tells the managers that are still open, once, that the rank is leaving.
func (rt *Runtime) leaveManagers(ctx context.Context, flush bool) (err error) {
	ms := &rt.managers
	ms.mu.Lock()
	open := ms.open
	ms.open = nil
	ms.mu.Unlock()
	for _, m := range open {
		err = errors.Join(err, m.LeftOpen(ctx, flush))
	}
	return err
}

// identity returns what tells this computation from others of the same program.
func (rt *Runtime) identity() string {
	switch {
	case !rt.ownsProcess:
		return ""
	case len(os.Args) < 2:
		return "no arguments"
	}
	return fmt.Sprintf("the arguments %q", os.Args[1:])
}

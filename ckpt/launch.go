package ckpt

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/mpi"
)

// A launch is one start of a job by its user. railyard run may start the job again after a
// failure, and Slurm after a requeue, and to the user those are all one job.
type launch struct {
	name  string // or "", if nothing says
	again bool   // this is not the first time
	// spent is how long railyard run has been at it, if it has started the job again.
	spent time.Duration
}

func launchOf(env settings.Environment) (l launch) {
	number := func(variable string) int64 {
		text, _ := env.Lookup(variable)
		n, _ := strconv.ParseInt(text, 10, 64)
		return n
	}
	l.name, _ = env.Lookup(control.BeganVariable)
	if number(control.RestartsVariable) > 0 {
		l.again, l.spent = true, time.Since(time.Unix(0, number(control.BeganVariable)))
	}
	if job, ok := env.Lookup("SLURM_JOB_ID"); ok {
		l.name, l.again = "Slurm job "+job, l.again || number("SLURM_RESTART_COUNT") > 0
	}
	return l
}

// lasting are the causes of a failed Open or Restore that a restart would meet again.
var lasting = []error{
	ErrMismatch, mpi.ErrInvalid, store.ErrInvalid, store.ErrLocked, store.ErrDamaged, store.ErrNewerFormat,
	store.ErrNoCheckpoint, fs.ErrPermission, syscall.EROFS, syscall.ENOTDIR,
}

// adviseLauncher tells it whether starting the job again could help, after a call that
// has had the given outcome. It returns that.
func (m *Manager) adviseLauncher(err error) error {
	is := func(target error) bool { return errors.Is(err, target) }
	m.rt.Futile(slices.ContainsFunc(lasting, is) && !is(mpi.ErrNoReplay) && !is(mpi.ErrPeerFailed))
	return err
}

// dropStaleHalt withdraws a request to halt that was meant for an earlier job.
func (m *Manager) dropStaleHalt() {
	if m.root.Rank() != 0 || m.launch.again || !store.HaltRequested(m.cfg.Dir) {
		return
	}
	m.rt.Logger.Warn("ignoring a request to halt from before this job began", "dir", m.cfg.Dir)
	m.clearHalt()
}

func (m *Manager) clearHalt() {
	if m.root.Rank() != 0 {
		return
	}
	if err := store.ClearHalt(m.cfg.Dir); err != nil {
		m.rt.Logger.Warn("cannot withdraw the request to halt", "error", err)
	}
}

package ckpt

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/encoding/crc"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/internal/storelink"
	"github.com/railyard-mpi/railyard/mpi"
)

// A launch is one start of a job by its user. railyard run may start the job again after a
// failure, and Slurm after a requeue, and to the user those are all one job.
type launch struct {
	// slurm is a checksum of Slurm's job id, and launcher one of the time at which railyard run
	// began. Each is 0 if there is none. One Slurm job may call railyard run many times.
	slurm, launcher     uint32
	requeued, restarted bool
	// began is when railyard run first started the job, or else when this rank started.
	began time.Time
}

func launchOf(env settings.Environment, started time.Time) launch {
	text := func(variable string) string {
		text, _ := env.Lookup(variable)
		return text
	}
	number := func(variable string) int64 {
		n, _ := strconv.ParseInt(text(variable), 10, 64)
		return n
	}
	l := launch{
		slurm: crc.Sum([]byte(text("SLURM_JOB_ID"))), requeued: number("SLURM_RESTART_COUNT") > 0,
		launcher: crc.Sum([]byte(text(control.BeganVariable))), restarted: number(control.RestartsVariable) > 0,
	}
	l.began = started
	if began := number(control.BeganVariable); began != 0 {
		l.began = time.Unix(0, began)
	}
	return l
}

// spent returns how much of a time limit the job's earlier runs have used.
func (l launch) spent() time.Duration {
	if !l.restarted {
		return 0
	}
	return time.Since(l.began)
}

// id is what the store records of a launch.
func (l launch) id() uint64 { return uint64(l.slurm)<<32 | uint64(l.launcher) }

// continues reports whether this is a later run of the job that recorded an id.
func (l launch) continues(id uint64) bool {
	return l.restarted && id == l.id() || l.requeued && l.slurm != 0 && uint32(id>>32) == l.slurm
}

// The lock of a machine that is lost stays until the file server gives that machine up, which takes NFS 90 s.
const lockPause, lockTries = time.Second, 300

// openStore is collective. After a failure of this job's own, it waits for the directory's lock.
func (m *Manager) openStore(ctx context.Context, afterFailure bool) (err error) {
	for tries := 1; ; tries++ {
		m.store, err = store.Open(ctx, storelink.Group(m.stores), m.storeConfig)
		if !afterFailure || !errors.Is(err, store.ErrLocked) || tries == lockTries {
			return err
		}
		if tries == 1 {
			m.warnOnce("waiting for the checkpoints' lock, which a lost machine may still hold", "error", err)
		}
		m.rt.Scheduler().NewBell().Wait(ctx, lockPause) // Open reports the end of ctx
	}
}

// lastingCauses are the causes of a failed Open or Restore that a restart would meet again.
var lastingCauses = []error{
	ErrMismatch, mpi.ErrInvalid, store.ErrInvalid, store.ErrLocked, store.ErrDamaged, store.ErrNewerFormat,
	store.ErrNoCheckpoint, fs.ErrPermission, syscall.EROFS, syscall.ENOTDIR,
}

// adviseLauncher tells the launcher whether starting the job again could help, after a call
// that gave err. It returns err.
func (m *Manager) adviseLauncher(err error) error {
	is := func(target error) bool { return errors.Is(err, target) }
	// Some ranks may have found damage that a copy in object storage would have made good.
	passing := is(store.ErrUnavailable) && is(store.ErrDamaged)
	m.rt.Futile(slices.ContainsFunc(lastingCauses, is) && !passing && !is(mpi.ErrNoReplay) && !is(mpi.ErrPeerFailed))
	return err
}

// watchHalt has rank 0 listen for a request to halt.
func (m *Manager) watchHalt(ctx context.Context) (err error) {
	if m.root.Rank() != 0 {
		return nil
	}
	m.halt, err = store.WatchHalt(ctx, m.storeConfig.Dir)
	if err == nil {
		m.release = append(m.release, m.halt.Close)
	}
	return err
}

// dropStaleHalt withdraws a request to halt that was meant for an earlier job.
func (m *Manager) dropStaleHalt(ctx context.Context) {
	if m.halt == nil || m.launch.requeued {
		return
	}
	if at := m.halt.Time(ctx); at.IsZero() || at.After(m.launch.began) {
		return
	}
	m.rt.Logger().Warn("ignoring a request to halt from before this job began", "dir", m.cfg.Dir)
	m.clearHalt(ctx)
}

func (m *Manager) clearHalt(ctx context.Context) {
	if m.halt == nil {
		return
	}
	if err := m.halt.Clear(ctx); err != nil {
		m.rt.Logger().Warn("cannot withdraw the request to halt", "error", err)
	}
}

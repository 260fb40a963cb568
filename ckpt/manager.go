package ckpt

import (
	"context"
	"errors"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// insideRuntime is what a manager needs of its rank's runtime.
type insideRuntime = inside.Runtime[*mpi.Comm, *mpi.Persistent]

// A Manager is one rank's side of a job's checkpoints. A call that overlaps another
// fails with mpi.ErrInvalid, except for RequestSave and RequestStop.
type Manager struct {
	cfg    Config
	rt     insideRuntime
	engine *pml.Engine
	cuts   *pml.Checkpointer

	// root is the communicator that Open was given. The other three have its ranks, and no
	// cut touches them.
	root   *mpi.Comm
	own    *mpi.Comm // for the work of Save and Restore
	stores *mpi.Comm // for the store
	pace   *mpi.Comm // for Due and the collectives around a step; it is own unless there is replay

	storeConfig store.Config
	store       *store.Store     // nil in a replacement, until its first step with the others
	halt        *store.HaltWatch // nil but on rank 0
	replay      *replaying       // nil unless the job runs under replay
	room        *room
	variables   variables
	outputs     outputs
	schedule    schedule
	launch      launch

	busy   atomic.Bool
	closed bool
	standing
	background *backgroundSave // nil unless one has yet to be collected
	preparing  *task
	overBudget bool           // a copy for one has not fitted
	restored   *restoredState // nil once the state has changed
	release    []func()       // Close calls these
}

// A standing is what the job's saves and restores have come to.
type standing struct {
	// underWay says that the job has saved or restored a checkpoint, so that checkpoint's
	// messages are already in it.
	underWay bool
	saved    bool // the job has saved one
	// base is the checkpoint from which the state has come, as store.Follow takes it.
	base uint64
	// doubt says why that may never have been committed. It is nil but under replay.
	doubt error
}

// Open is collective over c, which is the world, or what is left of it after
// Shrink. It makes the directory if need be, and fails with store.ErrLocked if
// another live job is using it. It also fails if the directory cannot be written to.
func Open(ctx context.Context, c *mpi.Comm, cfg Config) (*Manager, error) {
	const op = "Open"
	if !c.Internal().Live() {
		return nil, failed(c, op, invalidf("the communicator is nil, or has been freed"))
	}
	if c.RemoteSize() > 0 {
		return nil, failed(c, op, invalidf("the communicator is an intercommunicator; Merge makes one group of its two"))
	}
	m := &Manager{cfg: cfg, rt: c.Runtime().Internal(), engine: c.Runtime().Engine(), root: c, standing: standing{base: store.Unrelated}}
	m.launch = launchOf(m.rt.Settings().Environment, m.rt.Started())
	m.cuts = m.engine.Checkpointer()
	err := m.adviseLauncher(m.open(ctx))
	if err != nil {
		m.free()
		return nil, failed(c, op, m.unlessFatal(err))
	}
	return m, nil
}

func (m *Manager) open(ctx context.Context) (err error) {
	m.release = append(m.release, m.rt.Attach(&inside.Manager{Save: m.RequestSave, Stop: m.RequestStop, LeftOpen: m.leftOpen}))
	m.pace, err = m.dupOutsideCuts(ctx, "ckpt")
	if err != nil {
		return err
	}
	switch r := private.Replayer(m.engine); {
	case r == nil:
	case m.root.Size() < m.root.Runtime().World().Size():
		r.Forbid("only some ranks take part in the checkpoints")
	default:
		m.replay = &replaying{Replayer: r, base: m.pace.Internal().P.ID(), history: newHistory(nil, 0)}
	}
	m.reportOverrides()
	m.storeConfig, err = m.cfg.complete(m.rt, m.root.Runtime().Node(m.root.WorldRank(m.root.Rank())))
	m.storeConfig.Launch = m.launch.id()
	if err == nil {
		err = m.watchHalt(ctx)
	}
	if err := agree(ctx, m.pace, err); err != nil {
		return err
	}
	m.room = &room{budget: m.cfg.MessageMemory, dir: spillDir(m.cfg.Dir, m.rt.Settings())}
	m.schedule.init(&m.cfg, m.rt.Scheduler(), max(m.firstOpened(), m.launch.spent()))
	if m.replay != nil {
		return m.openReplay(ctx)
	}
	m.own = m.pace
	m.stores, err = m.dupOutsideCuts(ctx, "ckpt store")
	if err != nil {
		return err
	}
	err = m.openStore(ctx, m.launch.restarted || m.launch.requeued)
	if err != nil {
		return err
	}
	m.dropStaleHalt(ctx)
	return nil
}

// warnOnce logs a warning on rank 0 alone. It is for what every rank knows.
func (m *Manager) warnOnce(msg string, args ...any) {
	if m.root.Rank() == 0 {
		m.rt.Logger().Warn(msg, args...)
	}
}

// dupOutsideCuts returns a new communicator that no cut touches.
func (m *Manager) dupOutsideCuts(ctx context.Context, name string) (*mpi.Comm, error) {
	c, err := m.root.Dup(ctx)
	if err != nil {
		return nil, err
	}
	c.SetName(name)
	in := c.Internal()
	m.cuts.Exclude(in.P)
	return c, nil
}

// freeStoreComms frees the communicators of a step's work. Some may be nil, or freed.
func (m *Manager) freeStoreComms() {
	_ = m.own.Free()
	_ = m.stores.Free()
}

// free closes the manager on this rank, apart from its store.
func (m *Manager) free() {
	m.freeStoreComms()
	_ = m.pace.Free()
	for _, release := range m.release {
		release()
	}
	m.closed = true
	m.release = nil
	m.variables = variables{}
}

// call runs the body of a method, unless the manager is closed or in another call. op names the method.
func (m *Manager) call(op string, body func() error) error {
	if m == nil || m.root == nil {
		return failed(nil, op, invalidf("the manager is nil, or did not come from Open"))
	}
	if m.busy.Swap(true) {
		return failed(m.root, op, invalidf("another call of the manager has not returned"))
	}
	defer m.busy.Store(false)
	if m.closed {
		return failed(m.root, op, errManagerClosed)
	}
	return failed(m.root, op, m.unlessFatal(body()))
}

// unlessFatal ends the job if err says that it must start again.
func (m *Manager) unlessFatal(err error) error {
	if errors.Is(err, mpi.ErrNoReplay) {
		m.rt.GiveUp(err)
	}
	return err
}

var errManagerClosed = invalidf("the manager has been closed")

// Hooks let a library that has state of its own take part in checkpoints.
type Hooks = pml.Hooks

// AddHooks has h called for each save and restart, until the manager is closed.
// They must not call the manager.
func (m *Manager) AddHooks(h Hooks) error {
	return m.call("AddHooks", func() error {
		m.release = append(m.release, m.cuts.AddHooks(h))
		return nil
	})
}

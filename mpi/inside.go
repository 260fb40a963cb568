package mpi

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"time"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/pml"
)

// This file has all that mpi offers to Railyard's own layers and not to programs.

// WithInternal is for Railyard's own test rigs. Programs have no use for it.
func WithInternal(in inside.Options) Option {
	return Option{func(o *options) { o.internal = in }}
}

// Internal is for Railyard's own layers. What it returns may change in any release.
func (c *Comm) Internal() inside.Comm {
	if !c.live() {
		return inside.Comm{}
	}
	return inside.Comm{P: c.p, Both: c.both, Group: c.group(), Topology: c.topology}
}

// Internal is for Railyard's own layers. What it returns may change in any release.
func (rt *Runtime) Internal() inside.Runtime[*Comm, *Persistent] { return insideRuntime{rt} }

// An insideRuntime keeps the methods of inside.Runtime out of Runtime's own.
type insideRuntime struct{ rt *Runtime }

func (in insideRuntime) Logger() *slog.Logger         { return in.rt.life.Logger() }
func (in insideRuntime) Settings() *settings.Settings { return in.rt.life.Settings() }
func (in insideRuntime) Scheduler() sched.Scheduler   { return in.rt.sched }
func (in insideRuntime) Started() time.Time           { return in.rt.started }
func (in insideRuntime) Identity() string             { return in.rt.identity() }

func (in insideRuntime) Attach(m *inside.Manager) (detach func()) { return in.rt.attach(m) }
func (in insideRuntime) Stopping()                                { in.rt.holdSIGTERM() }
func (in insideRuntime) Futile(is bool)                           { in.rt.futile(is) }
func (in insideRuntime) GiveUp(why error)                         { in.rt.giveUp(why) }

func (in insideRuntime) Leave(ctx context.Context) []error {
	flush := !in.rt.closing.Load()
	return splitErrors(errors.Join(in.rt.leaveManagers(ctx, flush), in.rt.Close(ctx)))
}

func (in insideRuntime) Comms() []*Comm { return in.rt.replay.live() }

func (in insideRuntime) NewComm(id pml.CommID, peers []int, t inside.Topology) (*Comm, error) {
	return in.rt.addComm(id, peers, t)
}

func (insideRuntime) Persistent(p *Persistent) (inside.Persistent, bool) { return p.describe() }

func (insideRuntime) NewPersistent(c *Comm, what inside.Persistent) *Persistent {
	return c.persistent(what)
}

func (in insideRuntime) Lent(buf []byte) bool { return in.rt.persistents.use(buf) }

func (in insideRuntime) Partitioned() bool { return in.rt.partitioned.Load() > 0 }

// anyWindow is a *Window[T], which may be nil.
type anyWindow interface {
	variable(v reflect.Value) (inside.WindowVariable[*Comm], bool)
}

func (insideRuntime) Window(v reflect.Value) (inside.WindowVariable[*Comm], bool) {
	if w, ok := reflect.TypeAssert[anyWindow](reflect.Zero(v.Type())); ok && v.Kind() == reflect.Pointer {
		return w.variable(v)
	}
	return nil, false
}

func (*Window[T]) variable(v reflect.Value) (inside.WindowVariable[*Comm], bool) {
	at, ok := reflect.TypeAssert[**Window[T]](v.Addr()) // not so for a type that embeds a window
	return windowVariable[T]{at}, ok
}

type windowVariable[T any] struct{ at **Window[T] }

func (windowVariable[T]) Layout() pml.Layout {
	t := layout.Of[T]()
	return pml.Layout{Signature: t.Signature, Size: t.Size}
}

func (windowVariable[T]) Element() reflect.Type { return reflect.TypeFor[T]() }

func (v windowVariable[T]) Get() (inside.Window[*Comm], bool) {
	w := *v.at
	if !w.Comm().live() || w.freed.Load() {
		return inside.Window[*Comm]{}, false
	}
	return inside.Window[*Comm]{Comm: w.comm, P: w.p, Name: w.name, Lengths: w.lengths, Shared: w.isShared()}, true
}

func (v windowVariable[T]) Rebuild(c *Comm, lengths []int) error {
	t := layout.Of[T]()
	if t.Err != nil {
		return invalidf("%w", t.Err)
	}
	w, err := addWindow[T](c)
	if err == nil {
		w.lengths = lengths
		*v.at = w
	}
	return err
}

func (v windowVariable[T]) Rename(name pml.CommID) { (*v.at).name = name }

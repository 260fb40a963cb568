package mpi

import (
	"reflect"
	"slices"
	"sync"
	"weak"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/pml"
)

// A door lets package ckpt save this package's objects, and make them again.
type door struct{}

func init() { inside.Register[*Comm, *Persistent](door{}) }

func (door) Runtime(c *Comm) inside.Runtime {
	rt := c.rt
	return inside.Runtime{
		Engine: rt.engine, Logger: rt.logger, Settings: rt.settings, Lent: rt.persistents.use, GiveUp: rt.giveUp,
		Started: rt.started, Identity: rt.identity(), Attach: rt.attach, Stopping: rt.holdSIGTERM, Futile: rt.futile,
	}
}

func (door) Comm(c *Comm) (inside.Comm, bool) {
	if !c.live() {
		return inside.Comm{}, false
	}
	in := inside.Comm{P: c.p, Group: c.group()}
	if c.cart != nil {
		in.Grid = &inside.Grid{Dims: c.cart.dims, Periodic: c.cart.periodic}
	}
	return in, true
}

func (door) Comms(of *Comm) []*Comm { return of.rt.replay.live() }

func (door) NewComm(like *Comm, p *pml.Comm, grid *inside.Grid) *Comm {
	c := newComm(like.rt, p)
	if grid != nil {
		c.cart = &cartesian{grid.Dims, grid.Periodic}
	}
	return c
}

func (door) Persistent(p *Persistent) (inside.Persistent, bool) {
	if p == nil {
		return inside.Persistent{}, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.what, p.err == nil && p.comm.live()
}

func (door) NewPersistent(c *Comm, what inside.Persistent) *Persistent { return c.persistent(what) }

// persistents is a runtime's persistent requests. It keeps none of them alive.
type persistents struct {
	mu  sync.Mutex
	all []weak.Pointer[Persistent]
}

func (ps *persistents) add(p *Persistent) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if len(ps.all) == cap(ps.all) {
		ps.all = slices.DeleteFunc(ps.all, func(w weak.Pointer[Persistent]) bool { return w.Value() == nil })
		ps.all = slices.Grow(ps.all, len(ps.all)) // so that the sweeps are rare
	}
	ps.all = append(ps.all, weak.Make(p))
}

// use reports whether any of them would read or write buf.
func (ps *persistents) use(buf []byte) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return slices.ContainsFunc(ps.all, func(w weak.Pointer[Persistent]) bool {
		what, live := door{}.Persistent(w.Value())
		return live && layout.Overlap(what.Buf, buf)
	})
}

// anyWindow is a *Window[T], which may be nil.
type anyWindow interface {
	variable(v reflect.Value) (inside.WindowVariable[*Comm], bool)
}

func (door) Window(v reflect.Value) (inside.WindowVariable[*Comm], bool) {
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

func (windowVariable[T]) Layout() pml.Layout { return wireLayout(layout.Of[T]()) }

func (windowVariable[T]) Element() reflect.Type { return reflect.TypeFor[T]() }

func (v windowVariable[T]) Get() (inside.Window[*Comm], bool) {
	w := *v.at
	if !w.Comm().live() || w.freed.Load() {
		return inside.Window[*Comm]{}, false
	}
	return inside.Window[*Comm]{Comm: w.comm, P: w.p, Name: w.name, Lengths: w.lengths}, true
}

func (v windowVariable[T]) Rebuild(c *Comm, lengths []int) (err error) {
	t := layout.Of[T]()
	if t.Err != nil {
		return invalidf("%w", t.Err)
	}
	w := &Window[T]{comm: c, name: c.p.ID(), size: int(t.Size), lengths: lengths, ops: atomicOpsOf[T]()}
	if w.p, err = c.p.AddWindow(wireLayout(t), w.ops.operators); err == nil {
		*v.at = w
	}
	return err
}

func (v windowVariable[T]) Rename(name pml.CommID) { (*v.at).name = name }

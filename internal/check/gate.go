package check

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// An access says what a gate lets its module do.
type access int

const (
	shut       access = iota // it reaches nobody. It keeps its card, so the other rails pair as they always do
	listening                // it hands frames up, and sends none
	framesOnly               // it has no remote memory
	full
)

// gates holds the gates of one runtime. They are all there once it has opened.
type gates struct {
	all   []*gate
	pause pause
}

// around returns the transports with a gate around each of their modules.
func (gs *gates) around(uses []bml.Use, accessOf func(rail string) access) []bml.Use {
	uses = slices.Clone(uses)
	for i := range uses {
		inner := uses[i].Transport
		if inner.Name == settings.Self {
			continue
		}
		uses[i].Transport.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
			modules, err := inner.Open(ctx, cfg)
			if err != nil {
				return nil, err
			}
			modules = slices.Clone(modules)
			for i, m := range modules {
				name := strings.TrimSpace(inner.Name + " " + m.Info().Rail)
				g := newGate(m, name, accessOf(name), &gs.pause)
				modules[i], gs.all = g, append(gs.all, g)
			}
			return modules, nil
		}
	}
	return uses
}

// named returns the gate of a rail, or an error if that has not opened this time.
func (gs *gates) named(rail string) (*gate, error) {
	for _, g := range gs.all {
		if g.name == rail {
			return g, nil
		}
	}
	return nil, errors.New("the rail " + rail + " did not open again")
}

// A gate is a module that can be kept from the peer, counts what it carries, and can be made
// to fail. It changes no frame and copies no payload.
type gate struct {
	btl.Module
	name   string
	access access
	info   btl.Info
	memory btl.Memory // the inner module's, or nil
	sink   btl.Sink   // the stack's
	meter  meter
	fault  fault
	pause  *pause
}

func newGate(inner btl.Module, name string, a access, p *pause) *gate {
	g := &gate{Module: inner, name: name, access: a, info: inner.Info(), memory: inner.Memory(), pause: p}
	switch {
	case a != framesOnly:
	case g.info.MaxPayload == 0:
		g.access = shut
	default:
		g.memory, g.info.SharesMemory = nil, false
	}
	return g
}

var errShut = errors.New("railyard check keeps it out of this trial")

func (g *gate) Info() btl.Info { return g.info }

func (g *gate) Start(s btl.Sink) {
	g.sink = s
	g.Module.Start(&gateSink{Sink: s, g: g})
}

func (g *gate) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	if g.access != shut {
		return g.Module.AddPeers(peers)
	}
	for i := range peers {
		reach.Set(i, errShut)
	}
	return reach
}

func (g *gate) Send(rank int, f *btl.Frame) (btl.Result, error) {
	switch {
	case g.access == listening:
		return btl.Copied, nil
	case g.fault.struck.Load():
		return btl.Copied, errInjected
	}
	size := len(f.Payload)
	result, err := g.Module.Send(rank, f)
	switch {
	case err != nil:
		g.meter.erred(err)
	case result != btl.Full && g.fault.reached(size):
		g.strike(rank)
	}
	return result, err
}

// strike fails the rail for good. The stack then resets its path.
func (g *gate) strike(rank int) {
	if g.fault.struck.CompareAndSwap(false, true) {
		g.pause.begin()
		g.sink.Fail(rank, errInjected)
	}
}

// deaf reports whether what arrives is dropped, so that the peer has to notice the failure for
// itself. A durable rail has promised to deliver even then, and the peer keeps no copies.
func (g *gate) deaf() bool { return g.fault.struck.Load() && g.info.Delivery != btl.Durable }

// arrived accounts for a frame that has been handed up.
func (g *gate) arrived(from, header, payload int) {
	g.meter.framed.Add(int64(header + payload))
	if payload >= btl.MinPayloadLimit { // less is the protocol's own
		g.pause.moved(!g.fault.struck.Load())
	}
	if g.fault.reached(payload) {
		g.strike(from)
	}
}

// A gateSink is the stack, as the module behind a gate sees it.
type gateSink struct {
	btl.Sink
	g *gate
}

func (s *gateSink) Frame(from int, header, payload []byte) {
	if !s.g.deaf() {
		s.g.arrived(from, len(header), len(payload))
		s.Sink.Frame(from, header, payload)
	}
}

func (s *gateSink) Place(from int, header []byte, size int) []byte {
	if s.g.deaf() {
		return nil
	}
	return s.Sink.Place(from, header, size)
}

func (s *gateSink) Placing(from int, header []byte, size, stored int) {
	if !s.g.deaf() {
		s.Sink.Placing(from, header, size, stored)
	}
}

func (s *gateSink) Placed(from int, header []byte, size int) {
	if !s.g.deaf() {
		s.g.arrived(from, len(header), size)
		s.Sink.Placed(from, header, size)
	}
}

func (s *gateSink) Done(token btl.Token, err error) {
	if cut := s.g.fault.cut.Load(); cut != nil && (token == headToken || token == restToken) {
		s.g.partDone(cut, token)
		return
	}
	s.g.meter.done(token, err)
	s.Sink.Done(token, err)
}

func (s *gateSink) Fail(rank int, err error) {
	s.g.meter.erred(err)
	s.Sink.Fail(rank, err)
}

func (g *gate) Memory() btl.Memory {
	if g.memory == nil {
		return nil
	}
	return &gateMemory{Memory: g.memory, g: g}
}

// A gateMemory is the remote memory of the module behind a gate.
type gateMemory struct {
	btl.Memory
	g *gate
}

func (m *gateMemory) Register(buf []byte, access btl.Access) (btl.Key, error) {
	if m.g.access == shut { // the stack registers memory from mpi.Alloc with every rail
		return btl.Key{}, &btl.Error{Scope: btl.ScopeOperation, Err: errShut}
	}
	key, err := m.Memory.Register(buf, access)
	if err != nil {
		m.g.meter.erred(&btl.Error{Scope: btl.ScopeOperation, Err: err})
	}
	return key, err
}

func (m *gateMemory) Get(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	g := m.g
	if g.fault.struck.Load() {
		return errInjected
	}
	if cut := g.fault.cut.Load(); cut != nil {
		return cut.hold(token)
	}
	if g.fault.reached(len(buf)) {
		return g.getAndStrike(rank, buf, key, offset, token)
	}
	// It does not end a pause. A standby is offered no key of its own, so it refuses any Get.
	return g.meter.access(token, len(buf), func() error { return m.Memory.Get(rank, buf, key, offset, token) })
}

func (m *gateMemory) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	if m.g.fault.struck.Load() {
		return errInjected
	}
	return m.g.meter.access(token, len(buf), func() error { return m.Memory.Put(rank, buf, key, offset, token) })
}

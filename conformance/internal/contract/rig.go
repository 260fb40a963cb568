package contract

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"sync"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// jobSize is the usual size of a rig's job. A case opens the ranks that it needs.
const jobSize = 4

// A rig is a job in one process, in which the case plays the stack.
type rig struct {
	driver
	*bench
	transport btl.Transport
	key       [32]byte
	// adjust, if not nil, changes the Config of each rank.
	adjust func(*btl.Config)
	// garbles marks a job in which a frame that arrives changed is not the module's fault.
	garbles bool

	callers []net.Conn    // the case's own connections to the modules' sockets
	news    chan struct{} // a sink has been called
	broken  atomic.String // the first rule that was broken

	// mu guards all that a sink touches, here and in the ends, paths, frames and loans.
	mu       sync.Mutex
	ends     []*end
	ledger   map[string]*frame // by header
	serial   [btl.MaxHeader + 1]uint32
	tokens   btl.Token
	returned []returned
	damaged  int    // frames that arrived changed
	damage   string // the first of them
	closing  bool
}

func (b *bench) newRig(t *check.T) *rig {
	r := &rig{bench: b, transport: b.subject.New(), ledger: make(map[string]*frame), news: make(chan struct{}, 1)}
	r.driver = driver{t: t, r: r}
	rand.Read(r.key[:])
	t.Cleanup(r.blameDamage)
	t.Cleanup(r.close)
	t.Cleanup(r.hangUp)
	return r
}

// apart runs f on a job of its own, which is closed when apart returns.
func (r *rig) apart(f func(job *rig)) {
	skipped := r.t.Scope(func() {
		job := r.newRig(r.t)
		job.sleepy = r.sleepy
		f(job)
	})
	switch {
	case r.t.Failed():
		runtime.Goexit()
	case skipped != "":
		r.t.Skipf("%s", skipped)
	}
}

// breach fails the case for breaking a rule. Any goroutine may call it.
func (r *rig) breach(rule, format string, args ...any) {
	r.broken.CompareAndSwap("", rule)
	r.t.Errorf("%s", r.cite(rule, fmt.Sprintf(format, args...)))
}

// fatal is breach, and ends the goroutine. If the case has already failed, that
// is taken to be the cause.
func (r *rig) fatal(rule, format string, args ...any) {
	if !r.t.Failed() {
		r.breach(rule, format, args...)
	}
	runtime.Goexit()
}

// config returns what a rank is opened with, unless the case changes it.
func (r *rig) config(rank int) *btl.Config {
	settings, err := btl.ParseSettings(r.transport.Settings, r.subject.Settings)
	r.t.Must("the transport's settings", err)
	cfg := &btl.Config{
		Rank: rank, Size: jobSize, Node: "a", Key: r.key, Interfaces: loopback("127.0.0.1/8"),
		Named: true, Logger: slog.New(slog.DiscardHandler), Settings: settings,
	}
	if r.Span == OtherNodes {
		cfg.Node = fmt.Sprint("node", rank)
	}
	if r.adjust != nil {
		r.adjust(cfg)
	}
	return cfg
}

var loopbackName = sync.OnceValue(func() string {
	all, _ := net.Interfaces() // without the list, the usual name will do
	if i := slices.IndexFunc(all, func(n net.Interface) bool { return n.Flags&net.FlagLoopback != 0 }); i >= 0 {
		return all[i].Name
	}
	return "lo"
})

// loopback is what a job on one machine may use.
func loopback(prefix string) []btl.Interface {
	return []btl.Interface{{Name: loopbackName(), Addrs: []netip.Prefix{netip.MustParsePrefix(prefix)}}}
}

func twoInterfaces() []btl.Interface {
	return slices.Concat(loopback("127.0.0.1/24"), loopback("127.0.1.1/24"))
}

// tryOpen opens a rank, and leaves it to the caller to start it.
func (r *rig) tryOpen(cfg *btl.Config) (*end, error) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel() // it bounds the call only
	modules, err := r.transport.Open(ctx, cfg)
	switch {
	case err != nil:
		return nil, err
	case len(modules) == 0 || len(modules) > btl.MaxRails || slices.Contains(modules, nil):
		r.fatal(rule.Open, "Open returned the modules %v: want from 1 to %d, and none nil", modules, btl.MaxRails)
	}
	e := newEnd(r, cfg, modules)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ends = append(r.ends, e)
	if len(modules) <= r.rail {
		return nil, fmt.Errorf("it opened only %d modules", len(modules))
	}
	return e, nil
}

// open opens and starts a rank.
func (r *rig) open(cfg *btl.Config) *end {
	e, err := r.tryOpen(cfg)
	r.t.Must(fmt.Sprintf("Open for rank %d", cfg.Rank), err)
	e.start()
	return e
}

// openOrSkip is open for a Config that the transport is free to decline.
func (r *rig) openOrSkip(cfg *btl.Config, how string) *end {
	e, err := r.tryOpen(cfg)
	if err != nil {
		r.t.Skipf("the transport does not open %s: %v", how, err)
	}
	e.start()
	return e
}

// join opens a rank that has added the others, and that they have added.
func (r *rig) join(rank int, others ...*end) *end {
	e := r.open(r.config(rank))
	for _, other := range others {
		r.introduce(e, other)
	}
	return e
}

// successor opens the next incarnation of a rank that has closed.
func (r *rig) successor(old *end) *end {
	cfg := r.config(old.rank)
	cfg.Incarnation = old.cfg.Incarnation + 1
	return r.open(cfg)
}

// introduce has two ends add each other.
func (r *rig) introduce(a, b *end) {
	a.mustAdd(b)
	if b != a {
		b.mustAdd(a)
	}
}

// ranks opens n ranks that have all added each other.
func (r *rig) ranks(n int) (ends []*end) {
	for rank := range n {
		ends = append(ends, r.join(rank, ends...))
	}
	return ends
}

// pair returns the two ends of a path, which are one if the rail reaches only
// its own rank.
func (r *rig) pair() (a, b *end) {
	a = r.join(0)
	if r.Span == OwnRank {
		a.mustAdd(a)
		return a, a
	}
	return a, r.join(1, a)
}

// openPair is pair, once a frame has passed each way.
func (r *rig) openPair() (a, b *end) {
	a, b = r.pair()
	r.greet(a, b)
	return a, b
}

// openStar returns a rank with an open path to each of several others, or to
// itself if the rail reaches no other.
func (r *rig) openStar() (hub *end, spokes []*end) {
	hub, first := r.openPair()
	spokes = []*end{first}
	for rank := 2; rank < jobSize && first != hub; rank++ {
		spokes = append(spokes, r.join(rank, hub))
		r.greet(hub, spokes[rank-1])
	}
	return hub, spokes
}

// use proves that a path works, with whatever the rail offers.
func (r *rig) use(a, b *end) {
	if r.Info.MaxPayload > 0 {
		r.greet(a, b)
	}
	if r.Memory {
		g := r.expose(b, 100, btl.Readable)
		r.mustGet(a, g, 0, 100)
		g.deregister()
	}
}

// close closes every end, and checks that the fence held.
func (r *rig) close() {
	r.mu.Lock()
	r.closing = true
	ends := r.ends
	r.mu.Unlock()
	for _, e := range ends {
		e.thaw()
	}
	for _, e := range ends {
		e.close()
	}
	r.checkReturned()
}

// checkReturned looks for writes to the buffers that have been handed back, and lets go of them.
func (r *rig) checkReturned() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, back := range r.returned {
		if diff := check.PoisonDiff(back.buf); diff != "" {
			r.breach(back.rule, "a buffer was written after it had been handed back, %s", diff)
		}
	}
	r.returned = nil
}

// read returns a value that a sink may be changing.
func read[V any](r *rig, v *V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	return *v
}

// write sets a value that a sink may be reading.
func write[V any](r *rig, v *V, to V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*v = to
}

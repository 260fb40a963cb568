package contract

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

// jobSize is the size of every rig's job. A case opens the ranks that it needs.
const jobSize = 4

// A rig is a job in one process, in which the case plays the stack. Whatever
// the case is about, the rig's sinks hold the modules to the rules for calls
// and loans, and every frame to the ledger.
type rig struct {
	driver
	subject   Subject
	transport btl.Transport
	Rail
	rail int // which of each rank's modules is under test
	key  [32]byte

	heapProbe   sync.Once
	heapRefused error

	// mu guards all that a sink touches, here and in the ends, frames and loans.
	mu       sync.Mutex
	ends     []*end
	ledger   map[string]*frame // by header
	serial   [btl.MaxHeader + 1]uint32
	tokens   btl.Token
	returned [][]byte // buffers that came back from a loan, now poisoned
	failures int      // reports that a path failed, and resets
	damaged  int      // frames that arrived changed
	trouble  string   // the last of either
	closing  bool
}

func newRig(t *check.T, s Subject, index int, rail Rail) *rig {
	r := &rig{subject: s, transport: s.New(), Rail: rail, rail: index, ledger: make(map[string]*frame)}
	r.driver = driver{t: t, r: r}
	rand.Read(r.key[:])
	t.Cleanup(r.close)
	return r
}

// config returns what a rank is opened with, unless the case changes it.
func (r *rig) config(rank int) *btl.Config {
	settings, err := btl.ParseSettings(r.transport.Settings, r.subject.Settings)
	r.t.Must("the transport's settings", err)
	cfg := &btl.Config{
		Rank: rank, Size: jobSize, Node: "a", Key: r.key, Interfaces: loopback(),
		Named: true, Logger: slog.New(slog.DiscardHandler), Settings: settings,
	}
	if r.Span == OtherNodes {
		cfg.Node = fmt.Sprint("node", rank)
	}
	return cfg
}

// loopback is what a job on one machine may use.
func loopback() []btl.Interface {
	name := "lo"
	all, _ := net.Interfaces() // without the list, the usual name will do
	if i := slices.IndexFunc(all, func(n net.Interface) bool { return n.Flags&net.FlagLoopback != 0 }); i >= 0 {
		name = all[i].Name
	}
	return []btl.Interface{{Name: name, Addrs: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/8")}}}
}

// tryOpen opens a rank, and leaves it to the caller to start it.
func (r *rig) tryOpen(cfg *btl.Config) (*end, error) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel() // it bounds the call only
	modules, err := r.transport.Open(ctx, cfg)
	switch {
	case err != nil:
		return nil, err
	case len(modules) <= r.rail || len(modules) > btl.MaxRails || slices.Contains(modules, nil):
		r.t.Fatalf("Open returned the modules %v: want from %d to %d, and none nil", modules, r.rail+1, btl.MaxRails)
	}
	e := newEnd(r, cfg, modules)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ends = append(r.ends, e)
	return e, nil
}

// open opens and starts a rank.
func (r *rig) open(cfg *btl.Config) *end {
	e, err := r.tryOpen(cfg)
	r.t.Must(fmt.Sprintf("Open for rank %d", cfg.Rank), err)
	e.start()
	return e
}

// ranks opens n ranks that have all added each other.
func (r *rig) ranks(n int) []*end {
	ends := make([]*end, n)
	for i := range ends {
		ends[i] = r.open(r.config(i))
	}
	for i, a := range ends {
		for _, b := range ends[:i] {
			a.mustAdd(b)
			b.mustAdd(a)
		}
	}
	return ends
}

// pair returns the two ends of a path, which are one if the rail reaches only
// its own rank.
func (r *rig) pair() (a, b *end) {
	if r.Span == OwnRank {
		a = r.open(r.config(0))
		a.mustAdd(a)
		return a, a
	}
	ends := r.ranks(2)
	return ends[0], ends[1]
}

// openPair is pair, once a frame has passed each way.
func (r *rig) openPair() (a, b *end) {
	a, b = r.pair()
	r.greet(a, b)
	return a, b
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
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, buf := range r.returned {
		if diff := check.PoisonDiff(buf); diff != "" {
			r.t.Errorf("a buffer was written after it had been handed back, %s", diff)
		}
	}
}

// read returns a value that a sink may be changing.
func read[V any](r *rig, v *V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	return *v
}

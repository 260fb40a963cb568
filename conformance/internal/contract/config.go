package contract

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// configCases has a case for each field of btl.Config.
func configCases() []Case {
	return []Case{
		{"config-rank", rule.Rank, 0, takesAnyRank},
		{"config-size", rule.Size, 0, takesAnySize},
		{"config-incarnation", rule.Incarnation, 0, takesAnyIncarnation},
		{"reach-nodes", rule.Node, peers, keepsNodesApart},
		{"config-key", rule.Key, frames | peers, needsWholeKey},
		{"config-interfaces", rule.Interfaces, sockets, keepsToInterfaces},
		{"config-excluded", rule.Excluded, 0, worksBesideExcluded},
		{"config-listener", rule.Listener, 0, mindsListener},
		{"config-tls", rule.TLS, frames, worksUnderTLS},
		{"config-auto-tls", rule.AutoTLS, frames, worksUnderAutoTLS},
		{"reach-intact", rule.AgreesIntact, frames | peers, agreesOnIntact},
		{"config-named", rule.Named, 0, worksUnnamed},
		{"config-logger", rule.Logger, 0, logsNoKey},
		{"config-settings", rule.Settings, 0, takesLeastSettings},
	}
}

// sparseJobs have ranks that are the same in their low bits, and that do not fit
// a byte or two, with or without a sign.
var sparseJobs = []struct {
	size  int
	ranks []int
}{
	{300, []int{1, 257, 128, 299}},
	{70000, []int{2, 65538, 32768, 69999}},
}

// mesh proves every path between the ends.
func (r *rig) mesh(ends []*end) {
	for i, a := range ends {
		if r.Span == OwnRank {
			r.introduce(a, a)
			r.use(a, a)
			continue
		}
		for _, b := range ends[:i] {
			r.introduce(a, b)
		}
	}
	for i, a := range ends {
		for _, b := range ends[:i] {
			if r.Span != OwnRank {
				r.use(a, b)
			}
		}
	}
}

// inJobOf runs f on the given ranks of a job of some size. It reports false if
// the transport does not open at that size, as it is free not to.
func (r *rig) inJobOf(size int, ranks []int, f func(job *rig, ends []*end)) (opened bool) {
	r.apart(func(job *rig) {
		job.adjust = func(cfg *btl.Config) { cfg.Size = size }
		var ends []*end
		for _, rank := range ranks {
			e, err := job.tryOpen(job.config(rank))
			if err != nil {
				return
			}
			e.start()
			ends = append(ends, e)
		}
		opened = true
		f(job, ends)
	})
	return opened
}

func takesAnyRank(r *rig) {
	for i, sparse := range sparseJobs {
		if !r.inJobOf(sparse.size, sparse.ranks, (*rig).mesh) && i == 0 {
			r.t.Skipf("the transport does not open in a job of %d", sparse.size)
		}
	}
}

func takesAnySize(r *rig) {
	r.inJobOf(1, []int{0}, func(job *rig, ends []*end) {
		if a := ends[0]; a.add(a.peer()) == nil {
			job.use(a, a)
		}
		job.linger()
	})
	for _, size := range []int{2, 3, 65, 257} {
		r.inJobOf(size, []int{0, size - 1}, (*rig).mesh)
	}
}

func takesAnyIncarnation(r *rig) {
	incarnations := []uint32{1, 256, 1 << 16, math.MaxUint32}
	r.adjust = func(cfg *btl.Config) { cfg.Incarnation = incarnations[cfg.Rank] }
	var ends []*end
	for rank := range incarnations {
		ends = append(ends, r.join(rank))
	}
	r.mesh(ends)
	if r.Info.MaxPayload == 0 || r.Span == OwnRank {
		return
	}
	for _, later := range []uint32{1 << 8, 1 << 16} {
		r.apart(func(job *rig) { job.impersonate(0, later) })
	}
}

func keepsNodesApart(r *rig) {
	if !r.Info.SharesMemory {
		r.t.Skipf("the rail does not share memory")
	}
	long := strings.Repeat("n", 100)
	for _, nodes := range [][2]string{{"a", "b"}, {"node1", "node10"}, {"n.rack1", "n.rack2"}, {long + "1", long + "2"}} {
		r.apart(func(job *rig) {
			job.adjust = func(cfg *btl.Config) { cfg.Node = nodes[cfg.Rank] }
			a, b := job.join(0), job.join(1)
			if a.add(b.peer()) == nil || b.add(a.peer()) == nil {
				job.fatal(rule.Node, "a rail that shares memory joins ranks on the nodes %q and %q", nodes[0], nodes[1])
			}
		})
	}
}

func needsWholeKey(r *rig) {
	a, b := r.pair()
	var strangers []*end
	for _, place := range []int{0, 11, 16, 23, len(r.key) - 1} {
		if s := r.openStranger(a.rank, place, b); s != nil {
			strangers = append(strangers, s)
		}
	}
	r.intrude(b, strangers...)
	r.greet(a, b)
}

func keepsToInterfaces(r *rig) {
	// An interface may have no address that can be dialled, or one that has just gone. Nothing is sent to these.
	usual, linkLocal, gone := loopback("127.0.0.1/8"), loopback("fe80::1/64"), loopback("192.0.2.1/24")
	for _, odd := range [][]btl.Interface{linkLocal, slices.Concat(linkLocal, usual), slices.Concat(usual, gone)} {
		r.leavesNoDescriptor(5*r.patience(), func(job *rig) {
			job.adjust = func(cfg *btl.Config) { cfg.Interfaces = odd }
			_, _ = job.tryOpen(job.config(0)) // it may decline
		})
	}
	// Linux answers at every address of loopback. Another system declines to open.
	for _, allowed := range [][]btl.Interface{loopback("127.0.0.1/8"), loopback("127.0.0.77/8"), loopback("::1/128"), nil} {
		r.apart(func(job *rig) {
			job.adjust = func(cfg *btl.Config) { cfg.Interfaces = allowed }
			before := job.descriptors()
			a, err := job.tryOpen(job.config(0))
			if err != nil {
				return
			}
			a.start()
			opened := job.descriptors().Since(before)
			far := job.config(1)
			far.Node = "far"
			b := job.open(far)
			leavesNode := a.add(b.peer()) == nil
			for _, d := range opened {
				at, isIP := ipOf(d.Listening())
				// With no interface, or no way out of the node, loopback harms nobody.
				harmless := at.IsLoopback() && (allowed == nil || !leavesNode)
				if isIP && !harmless && (allowed == nil || at != allowed[0].Addrs[0].Addr()) {
					job.fatal(rule.Interfaces, "the transport listens at %v, and was given the interfaces %v", d.Listening(), allowed)
				}
			}
			if leavesNode && allowed != nil {
				b.mustAdd(a)
				job.use(a, b)
			}
		})
	}
}

func ipOf(addr net.Addr) (ip netip.Addr, isIP bool) {
	if addr, ok := addr.(interface{ AddrPort() netip.AddrPort }); ok {
		return addr.AddrPort().Addr().Unmap(), true
	}
	return netip.Addr{}, false
}

// A watchedListener notes what is done with it.
type watchedListener struct {
	net.Listener
	used, closed atomic.Bool
}

func (l *watchedListener) Accept() (net.Conn, error) {
	l.used.Store(true)
	return l.Listener.Accept()
}

func (l *watchedListener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}

func mindsListener(r *rig) {
	if r.rail > 0 {
		r.t.Skipf("a listener serves one rail")
	}
	inner, err := new(net.ListenConfig).Listen(r.t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		r.t.Skipf("cannot listen on loopback: %v", err)
	}
	defer inner.Close()
	l := &watchedListener{Listener: inner}
	r.apart(func(job *rig) {
		job.adjust = func(cfg *btl.Config) {
			if cfg.Rank == 0 {
				cfg.Listener = l
			}
		}
		a, b := job.pair()
		job.use(b, a)
		job.linger()
	})
	if used, closed := l.used.Load(), l.closed.Load(); used != closed {
		r.t.Fatalf("the transport accepted on the listener: %v; it closed the listener: %v", used, closed)
	}
}

func worksUnderTLS(r *rig) {
	r.adjust = func(cfg *btl.Config) { cfg.TLS = true }
	probe := r.openOrSkip(r.config(2), "under TLS")
	info := probe.m.Info()
	if !info.Confidential {
		r.t.Skipf("the rail is not confidential under TLS, so the stack would not use it")
	}
	secret := &bench{subject: r.subject, cites: r.cites, rail: r.rail, Rail: Rail{Info: info, Memory: probe.m.Memory() != nil, Span: r.Span}}
	job := secret.newRig(r.t)
	job.adjust = r.adjust
	a, b := job.openPair()
	job.deliver(job.frames(a, b, 2*len(mixed), mixed...)...)
	if seen := job.spy(a, b); inTheClear(seen) {
		r.t.Fatalf("the link carried a frame in the clear")
	}
	a.reset(b)
	job.greet(b, a)
	if r.Span != OwnRank {
		if s := job.openStranger(a.rank, 0, b); s != nil {
			job.intrude(b, s)
		}
	}
}

func worksUnderAutoTLS(r *rig) {
	r.adjust = func(cfg *btl.Config) { cfg.AutoTLS = true }
	a, b := r.openPair()
	r.deliver(r.frames(a, b, 2*len(mixed), mixed...)...)
	a.reset(b)
	r.greet(b, a)
}

func worksBesideExcluded(r *rig) {
	r.adjust = func(cfg *btl.Config) { cfg.Excluded = []string{"absent0", "192.0.2.0/24"} }
	r.use(r.pair())
}

func agreesOnIntact(r *rig) {
	for _, auto := range []bool{false, true} {
		r.apart(func(job *rig) {
			job.adjust = func(cfg *btl.Config) { cfg.AutoTLS = auto }
			intact := func(e, peer *end) bool {
				return !e.addPeers(peer.peer())[r.rail].NotIntact.Test(0) && e.m.Info().Intact
			}
			if a, b := job.join(0), job.join(1); intact(a, b) != intact(b, a) {
				r.t.Fatalf("with AutoTLS %v, only one end would use checksums", auto)
			}
		})
	}
}

func worksUnnamed(r *rig) {
	r.adjust = func(cfg *btl.Config) { cfg.Named = false }
	probe := r.openOrSkip(r.config(2), "unless it is named")
	if info := probe.m.Info(); info.Rail != r.Info.Rail || info.MaxPayload != r.Info.MaxPayload {
		r.t.Skipf("the transport opens other rails unless it is named")
	}
	r.use(r.pair())
}

// A lockedBuffer takes the writes of many goroutines.
type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func logsNoKey(r *rig) {
	var log lockedBuffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r.adjust = func(cfg *btl.Config) { cfg.Logger = logger }
	a, b := r.pair()
	r.use(a, b)
	if r.Info.MaxPayload > 0 && a != b {
		if s := r.openStranger(a.rank, len(r.key)-1, b); s != nil {
			r.intrude(b, s)
		}
	}
	a.reset(b)
	r.linger()
	r.close()
	part := r.key[:12]
	for _, form := range []string{hex.EncodeToString(part), base64.StdEncoding.EncodeToString(part), strings.Trim(fmt.Sprintf("%d", part), "[]")} {
		if strings.Contains(log.String(), form) {
			r.t.Fatalf("the key was logged:\n%s", log.String())
		}
	}
}

// takesLeastSettings only opens, since what a value does to traffic is the transport's own affair.
func takesLeastSettings(r *rig) {
	tried := false
	for _, s := range r.transport.Settings {
		least := strconv.FormatInt(s.Min, 10)
		switch s.Kind {
		case btl.Count, btl.Size:
		case btl.Duration:
			least = time.Duration(s.Min).String()
		default:
			continue
		}
		tried = true
		given := map[string]string{}
		maps.Copy(given, r.subject.Settings)
		given[s.Key] = least
		values, err := btl.ParseSettings(r.transport.Settings, given)
		r.t.Must("the least value of "+s.Key, err)
		r.apart(func(job *rig) {
			cfg := job.config(0)
			cfg.Settings = values
			if e, err := job.tryOpen(cfg); err == nil {
				e.start()
				job.step()
			}
		})
	}
	if !tried {
		r.t.Skipf("the transport declares no number as a setting")
	}
}

package shm

import (
	"bytes"
	"errors"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// patience only turns a hang into a failure.
const patience = 30 * time.Second

// A rank is a module and a sink that records what it is told.
type rank struct {
	*module
	btl.Sink // nil: a polled module without Bulk needs no more than the methods below

	t        *testing.T
	frames   []frame
	onFrame  func(from int, header, payload []byte) // replaces the record of frames
	done     map[btl.Token]error
	rooms    int
	failures []error
	woken    chan struct{}
	refusals atomic.Int32
	closed   bool
}

type frame struct {
	from            int
	header, payload []byte
}

func (r *rank) Frame(from int, header, payload []byte) {
	if r.onFrame != nil {
		r.onFrame(from, header, payload)
		return
	}
	r.frames = append(r.frames, frame{from, bytes.Clone(header), bytes.Clone(payload)})
}

func (r *rank) Done(token btl.Token, err error) {
	if _, twice := r.done[token]; twice {
		r.t.Errorf("token %d came back twice", token)
	}
	r.done[token] = err
}

func (r *rank) Room(int)              { r.rooms++ }
func (r *rank) Fail(_ int, err error) { r.failures = append(r.failures, err) }
func (r *rank) Refused(error)         { r.refusals.Inc() }

func (r *rank) Wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

// An option changes the configuration of a rank.
type option func(*btl.Config)

func cmaOff(cfg *btl.Config) {
	cfg.Settings, _ = btl.ParseSettings(Transport().Settings, map[string]string{cmaSetting: "off"})
}

func newRank(t *testing.T, number, size int, options ...option) *rank {
	t.Helper()
	cfg := &btl.Config{Rank: number, Size: size, Node: "a", Key: [32]byte{1}, Logger: slog.New(slog.DiscardHandler)}
	cfg.Settings, _ = btl.ParseSettings(Transport().Settings, nil)
	for _, o := range options {
		o(cfg)
	}
	modules, err := Transport().Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	r := &rank{module: modules[0].(*module), t: t, done: make(map[btl.Token]error), woken: make(chan struct{}, 1)}
	if err := r.info.Validate(); err != nil {
		t.Fatal(err)
	}
	r.Start(r)
	t.Cleanup(r.close)
	return r
}

func (r *rank) close() {
	if !r.closed {
		r.closed = true
		if err := errors.Join(r.Close(), r.Close()); err != nil { // the second does nothing
			r.t.Error(err)
		}
	}
}

func (r *rank) asPeer() btl.Peer {
	return btl.Peer{Rank: r.cfg.Rank, Incarnation: r.cfg.Incarnation, Node: r.cfg.Node, Cards: [][]byte{r.Card()}}
}

func (r *rank) meet(p btl.Peer) {
	r.t.Helper()
	if reach := r.AddPeers([]btl.Peer{p}); !reach.Bits.Test(0) {
		r.t.Fatal(reach.Reasons[0])
	}
}

// newJob returns ranks that know each other, and have no links yet.
func newJob(t *testing.T, size int, options ...option) []*rank {
	ranks := make([]*rank, size)
	for i := range ranks {
		ranks[i] = newRank(t, i, size, options...)
		for _, other := range ranks[:i] {
			other.meet(ranks[i].asPeer())
			ranks[i].meet(other.asPeer())
		}
	}
	return ranks
}

// newPair returns ranks 0 and 1, linked.
func newPair(t *testing.T, options ...option) (a, b *rank) {
	ranks := newJob(t, 2, options...)
	connect(ranks[0], ranks[1])
	return ranks[0], ranks[1]
}

// connect links two ranks and makes both rings hot, leaving no record of it.
func connect(a, b *rank) {
	a.send(b.cfg.Rank, []byte{0}, nil)
	b.send(a.cfg.Rank, []byte{0}, nil)
	for _, r := range []*rank{a, b} {
		r.until("the first frame", func() bool { return len(r.frames) > 0 })
		r.frames, r.rooms = nil, 0
	}
}

// until works as the stack does: it polls, and sleeps when there is nothing to
// do. So any lost wake-up fails the test that met it.
func (r *rank) until(what string, reached func() bool) {
	r.t.Helper()
	for !reached() {
		if !r.Poll() && !reached() && !r.Arm() {
			r.sleep(what)
		}
	}
}

func (r *rank) sleep(what string) {
	r.t.Helper()
	select {
	case <-r.woken:
	case <-time.After(patience):
		r.t.Errorf("rank %d was never woken for %s", r.cfg.Rank, what)
		runtime.Goexit()
	}
}

// arm polls until the module agrees to sleep, and forgets earlier wake-ups.
func (r *rank) arm() {
	for r.Arm() {
		r.Poll()
	}
	select {
	case <-r.woken:
	default:
	}
}

func (r *rank) offer(to int, f *btl.Frame) bool {
	r.t.Helper()
	result, err := r.Send(to, f)
	if err != nil {
		r.t.Errorf("rank %d sending to %d: %v", r.cfg.Rank, to, err)
		runtime.Goexit()
	}
	return result == btl.Copied
}

func (r *rank) send(to int, header, payload []byte) {
	r.t.Helper()
	for !r.offer(to, &btl.Frame{Header: header, Payload: payload}) {
		rooms := r.rooms
		r.until("room", func() bool { return r.rooms > rooms })
	}
}

// fill sends until the path is full, and returns how many frames it took.
func (r *rank) fill(to, size int) (n int) {
	for r.offer(to, &btl.Frame{Header: []byte{1}, Payload: make([]byte, size)}) {
		n++
	}
	return n
}

// failure waits for the next call of Fail.
func (r *rank) failure() error {
	r.t.Helper()
	r.until("a failure", func() bool { return len(r.failures) > 0 })
	err := r.failures[0]
	r.failures = r.failures[1:]
	return err
}

// outcome waits for a transfer, given what starting it returned.
func (r *rank) outcome(token btl.Token, started error) error {
	r.t.Helper()
	if started != nil {
		return started
	}
	r.until("a transfer", func() bool { return r.isDone(token) })
	defer delete(r.done, token)
	return r.done[token]
}

func (r *rank) isDone(token btl.Token) bool {
	_, done := r.done[token]
	return done
}

func (r *rank) get(from int, buf []byte, key btl.Key, offset int64) error {
	return r.outcome(0, r.Get(from, buf, key, offset, 0))
}

func (r *rank) put(to int, buf []byte, key btl.Key, offset int64) error {
	return r.outcome(0, r.Put(to, buf, key, offset, 0))
}

// memory returns a copy of content, in the rank's heap or in Go's.
func (r *rank) memory(content []byte, inHeap bool) []byte {
	r.t.Helper()
	if !inHeap {
		r.needCMA()
		return bytes.Clone(content)
	}
	buf, err := r.Alloc(len(content))
	if err != nil {
		r.t.Fatal(err)
	}
	copy(buf, content)
	return buf
}

func (r *rank) needCMA() {
	if r.home.noCMA != nil {
		testenv.Unavailable(r.t, r.home.noCMA.Error())
	}
}

func (r *rank) register(buf []byte, access btl.Access) btl.Key {
	r.t.Helper()
	key, err := r.Register(buf, access)
	if err != nil {
		r.t.Fatal(err)
	}
	return key
}

func pattern(size int) []byte {
	buf := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(buf)
	return buf
}

func wantScope(t *testing.T, err error, scope btl.Scope) {
	t.Helper()
	if err == nil || btl.ScopeOf(err) != scope {
		t.Errorf("got error %v, of scope %d; want one of scope %d", err, btl.ScopeOf(err), scope)
	}
}

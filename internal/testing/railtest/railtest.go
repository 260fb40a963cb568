// Package railtest drives the modules of the stream transports in their own tests.
// One goroutine plays the stack of every rank. It sleeps whenever the modules let
// it, so a lost wake-up ends a test instead of hiding.
package railtest

import (
	"bytes"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

const watchdog = 30 * time.Second

// Config returns the configuration of one rank of a job on loopback.
func Config(t testing.TB, rank, size int, declared []btl.Setting) *btl.Config {
	settings, err := btl.ParseSettings(declared, nil)
	if err != nil {
		t.Fatal(err)
	}
	return &btl.Config{
		Rank: rank, Size: size, Key: [32]byte{42}, Settings: settings, Logger: slog.New(slog.DiscardHandler),
		Interfaces: []btl.Interface{{Name: "lo", Addrs: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/8")}}},
	}
}

// Connected returns the two ends of a TCP connection on loopback, and closes them
// after the test.
func Connected(t testing.TB) (near, far net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if near, err = net.Dial("tcp", l.Addr().String()); err == nil {
		far, err = l.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

// A Job is some ranks, with one module each.
type Job struct {
	T     testing.TB
	Ranks []*Rank
	news  chan struct{}
}

// A Rank is a module, and the sink that records what it says.
type Rank struct {
	btl.Module
	// Paused keeps the job from polling the module.
	Paused bool

	job    *Job
	closed bool
	mu     sync.Mutex
	log    Log
	place  map[int][]byte
}

// A Log is what a module has told its sink.
type Log struct {
	Frames   []Frame
	Done     []btl.Token
	Rooms    int
	Failures []error
	Refusals []error
}

// A Frame is one that has arrived.
type Frame struct {
	From            int
	Header, Payload []byte
	Placed          bool
}

// Start starts the modules as ranks 0, 1 and so on, and closes them after the test.
func Start(t testing.TB, modules ...btl.Module) *Job {
	j := &Job{T: t, news: make(chan struct{}, 1)}
	for _, m := range modules {
		r := &Rank{Module: m, job: j, place: make(map[int][]byte)}
		j.Ranks = append(j.Ranks, r)
		m.Start(sink{r})
		t.Cleanup(r.Stop)
	}
	return j
}

// Introduce adds every rank to every other.
func (j *Job) Introduce() *Job {
	for rank := range j.Ranks {
		for peer := range j.Ranks {
			if peer != rank {
				j.Add(rank, peer)
			}
		}
	}
	return j
}

// Add adds one peer to one rank.
func (j *Job) Add(rank, peer int) {
	j.T.Helper()
	reach := j.Ranks[rank].AddPeers([]btl.Peer{{Rank: peer, Cards: [][]byte{j.Ranks[peer].Card()}}})
	if !reach.Bits.Test(0) {
		j.T.Fatalf("rank %d does not reach rank %d: %v", rank, peer, reach.Reasons[0])
	}
}

// Until makes progress until done says so.
func (j *Job) Until(what string, done func() bool) {
	j.T.Helper()
	limit := time.NewTimer(watchdog)
	defer limit.Stop()
	for start := time.Now(); ; {
		busy := false
		for _, r := range j.Ranks {
			if !r.closed && !r.Paused && r.Info().Polled && (r.Poll() || r.Arm()) {
				busy = true
			}
		}
		if done() {
			return
		}
		if !busy {
			select {
			case <-j.news:
			case <-limit.C:
			}
		}
		if time.Since(start) >= watchdog {
			j.T.Fatalf("still waiting for %s", what)
		}
	}
}

// Send offers a frame until it is accepted, each time that the module says it may.
func (j *Job) Send(from, to int, f *btl.Frame) btl.Result {
	j.T.Helper()
	r := j.Ranks[from]
	for {
		before := r.Log()
		result, err := r.Send(to, f)
		if err != nil {
			j.T.Fatal(err)
		}
		if result != btl.Full {
			return result
		}
		j.Until("room or a failure", func() bool {
			now := r.Log()
			return now.Rooms > before.Rooms || len(now.Failures) > len(before.Failures)
		})
	}
}

// Await returns a rank's frames once it has n.
func (j *Job) Await(rank, n int) []Frame {
	j.T.Helper()
	j.Until("frames", func() bool { return len(j.Ranks[rank].Log().Frames) >= n })
	return j.Ranks[rank].Log().Frames
}

// Log returns what the module has said so far.
func (r *Rank) Log() Log {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log
}

// Stop closes the module, unless that has been done.
func (r *Rank) Stop() {
	if r.closed {
		return
	}
	r.closed = true
	if err := r.Close(); err != nil {
		r.job.T.Error(err)
	}
	if err := r.Close(); err != nil {
		r.job.T.Errorf("a second Close: %v", err)
	}
}

// Exchange sends frames of many sizes and kinds each way between ranks 0 and 1,
// which have had none yet, and checks what comes of it.
func (j *Job) Exchange() {
	j.T.Helper()
	var (
		sent []Frame
		lent [2][]btl.Token
	)
	for _, size := range []int{0, 1, 8, 2048, 2049, 8193, 65536, 200_000, j.Ranks[0].Info().MaxPayload} {
		for kind := range 4 {
			n := len(sent)
			f := &btl.Frame{
				Header: Pattern(n, 1+n*9%btl.MaxHeader), Payload: Pattern(-n, size),
				Token: btl.Token(n), More: kind&1 != 0, Bulk: kind&2 != 0,
			}
			sent = append(sent, Frame{Header: f.Header, Payload: f.Payload})
			for from := range 2 {
				own := *f
				own.Payload = bytes.Clone(f.Payload)
				if j.Send(from, 1-from, &own) == btl.Borrowed {
					lent[from] = append(lent[from], f.Token)
				} else {
					clear(own.Payload)
				}
			}
		}
	}
	for _, r := range j.Ranks[:2] {
		r.Flush()
	}
	for rank := range 2 {
		for i, got := range j.Await(1-rank, len(sent)) {
			if got.From != rank || !bytes.Equal(got.Header, sent[i].Header) || !bytes.Equal(got.Payload, sent[i].Payload) {
				j.T.Fatalf("frame %d from rank %d, of %d bytes, changed on its way", i, rank, len(sent[i].Payload))
			}
		}
		j.Until("every loan", func() bool { return len(j.Ranks[rank].Log().Done) >= len(lent[rank]) })
		if log := j.Ranks[rank].Log(); !slices.Equal(log.Done, lent[rank]) || len(log.Failures)+len(log.Refusals) > 0 {
			j.T.Errorf("rank %d: lent %v, got back %v; failures %v, refusals %v", rank, lent[rank], log.Done, log.Failures, log.Refusals)
		}
	}
}

// Pattern returns size bytes that depend on the seed and on their place.
func Pattern(seed, size int) []byte {
	b := make([]byte, size)
	for i := range min(size, 251) {
		b[i] = byte(seed*31 + i*7 + 1)
	}
	for n := 251; n < size; n *= 2 {
		copy(b[n:], b[:n])
	}
	return b
}

type sink struct{ r *Rank }

func (s sink) note(change func(*Log)) {
	s.r.mu.Lock()
	change(&s.r.log)
	s.r.mu.Unlock()
	s.Wake()
}

func (s sink) Frame(from int, header, payload []byte) {
	s.note(func(l *Log) {
		l.Frames = append(l.Frames, Frame{from, bytes.Clone(header), bytes.Clone(payload), false})
	})
}

func (s sink) Place(from int, _ []byte, size int) []byte {
	if len(s.r.place[from]) != size {
		s.r.place[from] = make([]byte, size)
	}
	return s.r.place[from]
}

func (sink) Placing(int, []byte, int, int) {}

func (s sink) Placed(from int, header []byte, _ int) {
	s.note(func(l *Log) { l.Frames = append(l.Frames, Frame{from, bytes.Clone(header), s.r.place[from], true}) })
	delete(s.r.place, from)
}

func (s sink) Done(t btl.Token, _ error) { s.note(func(l *Log) { l.Done = append(l.Done, t) }) }
func (s sink) Room(int)                  { s.note(func(l *Log) { l.Rooms++ }) }
func (s sink) Fail(_ int, err error)     { s.note(func(l *Log) { l.Failures = append(l.Failures, err) }) }
func (s sink) Refused(why error)         { s.note(func(l *Log) { l.Refusals = append(l.Refusals, why) }) }

func (s sink) Wake() {
	select {
	case s.r.job.news <- struct{}{}:
	default:
	}
}

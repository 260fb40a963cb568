package xpmem

import (
	"bytes"
	"context"
	"flag"
	"log/slog"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/transports/xpmem/internal/driver"
	"github.com/railyard-mpi/railyard/transports/xpmem/internal/fake"
)

var realDriver = flag.Bool("driver", false, "use /dev/xpmem wherever a test does not need the fake")

// On returns the transport on another device.
func On(device driver.Device) btl.Transport {
	t := Transport()
	t.Open = func(_ context.Context, cfg *btl.Config) ([]btl.Module, error) { return openOn(device, cfg) }
	return t
}

// Device returns the fake, or with -driver the real one.
func Device(t testing.TB) driver.Device {
	if !*realDriver {
		testenv.NeedCMA(t)
		return fake.New()
	}
	device, err := driver.Open()
	must(t, err)
	return device
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An end is a module, and a sink that records what it is told.
type end struct {
	*module
	t      testing.TB
	woken  chan struct{}
	tokens btl.Token
	done   map[btl.Token]error
	failed error
	closed bool
}

type endSink struct {
	btl.Sink
	*end
}

func (s endSink) Done(token btl.Token, err error) { s.done[token] = err }
func (s endSink) Fail(_ int, err error)           { s.failed = err }

func (s endSink) Wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

func configOf(t testing.TB, rank int, attachments string) *btl.Config {
	settings, err := btl.ParseSettings(Transport().Settings, map[string]string{attachmentsSetting: attachments})
	must(t, err)
	return &btl.Config{Rank: rank, Size: 2, Settings: settings, Logger: slog.New(slog.NewTextHandler(complain{t}, nil))}
}

// complain fails a test whose module logs anything.
type complain struct{ t testing.TB }

func (c complain) Write(line []byte) (int, error) {
	c.t.Errorf("the module logged: %s", line)
	return len(line), nil
}

func newEnd(t testing.TB, device driver.Device, cfg *btl.Config) *end {
	modules, err := openOn(device, cfg)
	must(t, err)
	e := &end{module: modules[0].(*module), t: t, woken: make(chan struct{}, 1), done: make(map[btl.Token]error)}
	e.Start(endSink{end: e})
	t.Cleanup(e.close)
	return e
}

func (e *end) close() {
	if !e.closed {
		e.closed = true
		must(e.t, e.Close())
		must(e.t, e.Close()) // a second does nothing
	}
}

// meet adds a card as rank 1's.
func (e *end) meet(card []byte) error {
	return e.AddPeers([]btl.Peer{{Rank: 1, Cards: [][]byte{card}}}).Reasons[0]
}

// pair returns rank 0, which has added rank 1, and rank 1.
func pair(t testing.TB, device driver.Device, attachments string) (a, b *end) {
	a, b = newEnd(t, device, configOf(t, 0, attachments)), newEnd(t, device, configOf(t, 1, attachments))
	must(t, a.meet(b.Card()))
	return a, b
}

func (e *end) register(buf []byte, access btl.Access) btl.Key {
	key, err := e.Register(buf, access)
	must(e.t, err)
	return key
}

type mover func(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error

// begin starts a transfer with rank 1.
func (e *end) begin(move mover, buf []byte, key btl.Key) btl.Token {
	e.tokens++
	must(e.t, move(1, buf, key, 0, e.tokens))
	return e.tokens
}

func (e *end) finish(token btl.Token) error {
	for {
		if err, ok := e.done[token]; ok {
			return err
		}
		if !e.Poll() {
			e.t.Fatal("the module is idle, and has not handed the buffer back")
		}
	}
}

func (e *end) mustGet(key btl.Key, want []byte) {
	e.t.Helper()
	got := make([]byte, len(want))
	must(e.t, e.finish(e.begin(e.Get, got, key)))
	if !bytes.Equal(got, want) {
		e.t.Fatalf("a Get of %d bytes brought others", len(want))
	}
}

func filled(b byte, size int) []byte { return bytes.Repeat([]byte{b}, size) }

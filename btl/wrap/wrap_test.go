package wrap_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/wrap"
)

// A fake is an inner module that does as the test says. It is its own remote memory.
type fake struct {
	btl.Base
	memory
	info   btl.Info
	sink   btl.Sink
	result btl.Result
	sent   []btl.Frame // the headers are copies, and the payloads are not
	resets int
	closed bool
}

type memory struct {
	btl.Memory
	tokens []btl.Token
}

func (m *memory) Get(_ int, _ []byte, _ btl.Key, _ int64, token btl.Token) error {
	m.tokens = append(m.tokens, token)
	return nil
}

func (m *memory) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.Get(rank, buf, key, offset, token)
}

func newFake() *fake {
	return &fake{info: btl.Info{MaxPayload: 256, EagerLimit: 256, Delivery: btl.Sound, Intact: true, Polled: true}}
}

func (f *fake) Info() btl.Info                { return f.info }
func (f *fake) Card() []byte                  { return nil }
func (f *fake) Start(s btl.Sink)              { f.sink = s }
func (f *fake) AddPeers([]btl.Peer) btl.Reach { return btl.Reach{} }
func (f *fake) RemovePeer(int)                {}
func (f *fake) Reset(int)                     { f.resets++ }
func (f *fake) Memory() btl.Memory            { return &f.memory }

func (f *fake) Close() error {
	f.closed = true
	return nil
}

func (f *fake) Send(_ int, frame *btl.Frame) (btl.Result, error) {
	kept := *frame
	kept.Header = bytes.Clone(frame.Header)
	f.sent = append(f.sent, kept)
	return f.result, nil
}

func transportOf(modules ...btl.Module) btl.Transport {
	return btl.Transport{Name: "fake", Open: func(context.Context, *btl.Config) ([]btl.Module, error) { return modules, nil }}
}

// A stack records what is handed up.
type stack struct {
	btl.Sink
	calls  []string
	tokens []btl.Token
}

func (s *stack) Frame(_ int, header, payload []byte) {
	s.calls = append(s.calls, "frame "+string(header)+" "+string(payload))
}

func (s *stack) Place(_ int, header []byte, size int) []byte {
	s.calls = append(s.calls, "place "+string(header))
	return make([]byte, size)
}

func (s *stack) Placing(_ int, header []byte, _, _ int) {
	s.calls = append(s.calls, "placing "+string(header))
}

func (s *stack) Placed(_ int, header []byte, _ int) {
	s.calls = append(s.calls, "placed "+string(header))
}

func (s *stack) Done(token btl.Token, _ error) { s.tokens = append(s.tokens, token) }

func (s *stack) expect(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(s.calls, "; "); got != want {
		t.Errorf("the stack got %q; want %q", got, want)
	}
	s.calls = nil
}

func start(t *testing.T, f *fake, wrappers ...wrap.Wrapper) (btl.Module, *stack) {
	t.Helper()
	transport := transportOf(f)
	for _, w := range wrappers {
		transport = wrap.Transport(transport, w)
	}
	modules, err := transport.Open(t.Context(), &btl.Config{})
	if err != nil {
		t.Fatal(err)
	}
	s := new(stack)
	modules[0].Start(s)
	return modules[0], s
}

func wrapper(name string, headerBytes int, hooks wrap.Hooks) wrap.Wrapper {
	return wrap.Wrapper{Name: name, HeaderBytes: headerBytes, Open: func(*btl.Config, *btl.Info) (wrap.Hooks, error) { return hooks, nil }}
}

// halving sends only half of a payload whose halves are the same. Its header byte says so.
var halving = wrap.Hooks{
	Encode: func(_ int, own, payload []byte, out *wrap.Buffer) bool {
		own[0] = '-'
		half := len(payload) / 2
		if half == 0 || !bytes.Equal(payload[:half], payload[half:]) {
			return false
		}
		own[0] = '2'
		_, _ = out.Write(payload[:half])
		return true
	},
	Decode: func(_ int, own, payload []byte, out *wrap.Buffer) (bool, error) {
		switch own[0] {
		case '-':
			return false, nil
		case '2':
			_, _ = out.Write(payload)
			_, _ = out.ReadFrom(bytes.NewReader(payload))
			return true, nil
		}
		return false, errors.New("no such flag")
	},
}

func send(t *testing.T, m btl.Module, payload []byte, token btl.Token) btl.Result {
	t.Helper()
	f := btl.Frame{Header: []byte("head"), Payload: payload, Token: token, Bulk: true, More: true}
	result, err := m.Send(1, &f)
	if err != nil || string(f.Header) != "head" || f.Token != token || !f.Bulk {
		t.Fatalf("got %v, and the caller's frame is now %+v", err, f)
	}
	return result
}

func TestAnUnchangedPayloadIsLentOnAndPlaced(t *testing.T) {
	f, hooks, seen := newFake(), halving, ""
	hooks.Placed = func(_ int, own []byte, _ int) { seen += string(own) }
	m, s := start(t, f, wrapper("half", 1, hooks))
	f.result = btl.Borrowed
	payload := []byte("abcd")
	result := send(t, m, payload, 7)
	got := f.sent[0]
	if result != btl.Borrowed || string(got.Header) != "head-" || &got.Payload[0] != &payload[0] || !got.Bulk || !got.More {
		t.Fatalf("the result is %v, and the inner module got %+v", result, got)
	}
	if len(f.sink.Place(1, got.Header, 4)) != 4 {
		t.Error("the payload has no place")
	}
	f.sink.Placing(1, got.Header, 4, 2)
	f.sink.Placed(1, got.Header, 4)
	s.expect(t, "place head; placing head; placed head")
	if seen != "-" {
		t.Errorf("the hook saw %q", seen)
	}
}

func TestAChangedPayloadIsTheWrappersLoanAndIsNeverPlaced(t *testing.T) {
	f := newFake()
	m, s := start(t, f, wrapper("half", 1, halving))
	f.result = btl.Borrowed
	for _, payload := range []string{"abab", "cdcd"} {
		if result := send(t, m, []byte(payload), 7); result != btl.Copied {
			t.Errorf("the result is %v, though the caller's payload is not lent", result)
		}
	}
	for _, got := range f.sent {
		if got.Bulk {
			t.Error("a changed payload may be placed")
		}
		f.sink.Frame(1, got.Header, got.Payload)
		f.sink.Done(got.Token, nil)
	}
	s.expect(t, "frame head abab; frame head cdcd")
	if len(s.tokens) > 0 {
		t.Errorf("the stack is handed back %v, and lent nothing", s.tokens)
	}
}

func TestEveryTokenComesBackThroughTwoWrappers(t *testing.T) {
	f := newFake()
	m, s := start(t, f, wrapper("inner", 1, halving), wrapper("outer", 1, halving))
	f.result = btl.Borrowed
	for _, token := range []btl.Token{0, 1, 1 << 63, 1<<63 | 1, 1<<64 - 1} {
		f.sent, f.tokens, s.tokens = nil, nil, nil
		for _, payload := range []string{"abcd", "abab", "aaaa", "abcd"} {
			send(t, m, []byte(payload), token)
		}
		err := errors.Join(m.Memory().Get(1, nil, btl.Key{}, 0, token), m.Memory().Put(1, nil, btl.Key{}, 0, token))
		for _, got := range f.sent {
			f.sink.Frame(1, got.Header, got.Payload)
			f.tokens = append(f.tokens, got.Token)
		}
		for _, lent := range f.tokens {
			f.sink.Done(lent, nil)
		}
		s.expect(t, "frame head abcd; frame head abab; frame head aaaa; frame head abcd")
		if err != nil || len(s.tokens) != 4 || [4]btl.Token(s.tokens) != [4]btl.Token{token, token, token, token} {
			t.Errorf("four loans of %x come back as %x; %v", token, s.tokens, err)
		}
	}
	if got := string(f.sent[2].Header) + " " + string(f.sent[2].Payload); got != "head22 a" || m.Info().HeaderBytes != 2 {
		t.Errorf("%q travels, and the wrappers take %d bytes", got, m.Info().HeaderBytes)
	}
}

func TestOnlyAnAcceptedFrameCountsAsSent(t *testing.T) {
	f, hooks, total := newFake(), halving, 0
	hooks.Sent = func(_ int, _ []byte, size int) { total += size }
	m, _ := start(t, f, wrapper("half", 1, hooks))
	for _, result := range []btl.Result{btl.Full, btl.Copied} {
		f.result = result
		if send(t, m, []byte("abab"), 0) != result || send(t, m, []byte("abc"), 0) != result {
			t.Errorf("the result %v is not passed on", result)
		}
	}
	if total != 2+3 {
		t.Errorf("%d bytes count as sent", total)
	}
}

func TestAFrameThatMakesNoSenseFailsASoundPath(t *testing.T) {
	for want, frame := range map[string][2]string{
		"no such flag":    {"head?", "ab"},
		"too short":       {"-", "ab"},
		"longer than 256": {"head2", strings.Repeat("x", 129)},
	} {
		for _, intact := range []bool{true, false} {
			f := newFake()
			f.info.Intact = intact
			m, s := start(t, f, wrapper("half", 1, halving))
			f.sink.Frame(1, []byte(frame[0]), []byte(frame[1]))
			s.expect(t, "")
			next := &btl.Frame{Header: []byte{1}}
			if _, err := m.Send(2, next); err != nil {
				t.Errorf("another path fails: %v", err)
			}
			_, err := m.Send(1, next)
			if err == nil || !strings.Contains(err.Error(), want) || btl.ScopeOf(err) != btl.ScopePath || f.resets != 1 {
				t.Errorf("got %v after %d resets; want %q", err, f.resets, want)
			}
			send(t, m, nil, 0)
			f.sink.Frame(1, []byte(frame[0]), []byte(frame[1]))
			m.RemovePeer(1)
			send(t, m, nil, 0)
		}
	}
}

func TestAFrameThatMakesNoSenseIsDroppedOnABestEffortRail(t *testing.T) {
	f := newFake()
	f.info.Delivery = btl.BestEffort
	m, s := start(t, f, wrapper("half", 1, halving))
	f.sink.Frame(1, []byte("head?"), []byte("ab"))
	f.sink.Frame(1, []byte("h"), []byte("ab"))
	if f.sink.Place(1, []byte("h"), 2) != nil {
		t.Error("a frame with no header for the stack has a place")
	}
	f.sink.Placed(1, []byte("h"), 2)
	s.expect(t, "")
	send(t, m, nil, 0)
}

func TestOnlyAWrapperThatDecodesMakesADurableRailSound(t *testing.T) {
	for want, hooks := range map[btl.Delivery]wrap.Hooks{btl.Sound: halving, btl.Durable: {Encode: halving.Encode}} {
		f := newFake()
		f.info.Delivery = btl.Durable
		m, _ := start(t, f, wrapper("half", 1, hooks))
		if got := m.Info().Delivery; got != want {
			t.Errorf("the rail is %v; want %v", got, want)
		}
	}
}

func TestAPayloadThatOutgrowsTheRailIsLoggedOnce(t *testing.T) {
	doubling := wrap.Hooks{Encode: func(_ int, _, payload []byte, out *wrap.Buffer) bool {
		_, _ = out.Write(bytes.Repeat(payload, 2))
		return true
	}}
	var log strings.Builder
	cfg := &btl.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}
	modules, err := wrap.Transport(transportOf(newFake()), wrapper("double", 0, doubling)).Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		_, _ = modules[0].Send(1, &btl.Frame{Header: []byte{1}, Payload: make([]byte, 200)})
	}
	if strings.Count(log.String(), "must lower MaxPayload") != 1 {
		t.Errorf("the log is:\n%s", &log)
	}
}

func TestAPayloadMayGrowByWhatTheWrapperHasSetAside(t *testing.T) {
	tag := []byte("tag")
	w := wrap.Wrapper{Name: "tag", Open: func(_ *btl.Config, info *btl.Info) (wrap.Hooks, error) {
		info.MaxPayload -= 3
		return wrap.Hooks{Encode: func(_ int, _, payload []byte, out *wrap.Buffer) bool {
			_, _ = out.Write(payload)
			_, _ = out.Write(tag)
			return true
		}}, nil
	}}
	f := newFake()
	m, _ := start(t, f, w)
	send(t, m, make([]byte, 253), 0)
	if info := m.Info(); info.Validate() != nil || len(f.sent[0].Payload) != 256 {
		t.Errorf("%d bytes travel, with %+v", len(f.sent[0].Payload), info)
	}
	tag = []byte("long")
	for _, frame := range []btl.Frame{{Header: tag, Payload: make([]byte, 253)}, {Header: tag, Payload: make([]byte, 254)}, {}} {
		_, err := m.Send(1, &frame)
		if err == nil || btl.ScopeOf(err) != btl.ScopeOperation || len(f.sent) != 1 {
			t.Errorf("a payload of %d bytes gives %v", len(frame.Payload), err)
		}
	}
}

func TestWrappersShareTheSpareBytes(t *testing.T) {
	f := newFake()
	m, _ := start(t, f, wrapper("a", 3, wrap.Hooks{}), wrapper("b", btl.SpareHeader-3, wrap.Hooks{}))
	_, err := m.Send(1, &btl.Frame{Header: make([]byte, btl.MaxHeader-btl.SpareHeader)})
	if err != nil || len(f.sent[0].Header) != btl.MaxHeader {
		t.Errorf("the longest header gives %v", err)
	}
	if _, err := m.Send(1, &btl.Frame{Header: make([]byte, btl.MaxHeader-btl.SpareHeader+1)}); err == nil {
		t.Error("a longer one is accepted")
	}
}

func TestAnOpenThatFailsSaysWhyAndLeavesNothingOpen(t *testing.T) {
	for want, w := range map[string]wrap.Wrapper{
		"asks for 6 bytes of each header, and may have from 0 to 5": wrapper("b", 6, wrap.Hooks{}),
		"asks for -1 bytes": wrapper("b", -1, wrap.Hooks{}),
		`wrapper "b": bad setting`: {Name: "b", Open: func(*btl.Config, *btl.Info) (wrap.Hooks, error) {
			return wrap.Hooks{}, btl.ErrSetting
		}},
	} {
		first, second, closed := newFake(), newFake(), 0
		inner := wrap.Transport(transportOf(first, second), wrapper("a", 3, wrap.Hooks{Close: func() error {
			closed++
			return nil
		}}))
		_, err := wrap.Transport(inner, w).Open(t.Context(), &btl.Config{})
		if err == nil || !strings.Contains(err.Error(), want) || !first.closed || !second.closed || closed != 2 {
			t.Errorf("got %v, and %d hooks were closed; want %q", err, closed, want)
		}
	}
	for _, bad := range []btl.Transport{
		wrap.Transport(transportOf(), wrap.Wrapper{Name: "a"}),
		wrap.Transport(transportOf(), wrapper("", 0, wrap.Hooks{})),
		wrap.Transport(btl.Transport{}, wrapper("a", 0, wrap.Hooks{})),
	} {
		if _, err := bad.Open(t.Context(), &btl.Config{}); err == nil {
			t.Errorf("%q opens", bad.Name)
		}
	}
}

func TestAModuleWithoutFramesIsLeftAsItIs(t *testing.T) {
	f := newFake()
	f.info = btl.Info{}
	if m, _ := start(t, f, wrapper("a", 1, halving)); m != btl.Module(f) {
		t.Errorf("it is now a %T", m)
	}
}

func TestHooksNeverOverlapOnAnEventDrivenModule(t *testing.T) {
	f, inside := newFake(), 0
	f.info.Polled = false
	enter := func() {
		inside++
		runtime.Gosched()
		if inside != 1 {
			t.Error("two hooks are running")
		}
		inside--
	}
	m, _ := start(t, f, wrapper("count", 0, wrap.Hooks{
		Sent: func(int, []byte, int) { enter() },
		Encode: func(int, []byte, []byte, *wrap.Buffer) bool {
			enter()
			return false
		},
		Decode: func(int, []byte, []byte, *wrap.Buffer) (bool, error) {
			enter()
			return false, nil
		},
	}))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 1000 {
			f.sink.Frame(1, []byte{1}, nil)
		}
	}()
	for range 1000 {
		send(t, m, nil, 0)
	}
	<-done
}

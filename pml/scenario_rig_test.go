package pml_test

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file is what a scenario's engines run on: a scheduler and rails that do nothing by themselves.

// turns is a scheduler whose goroutines run one at a time, and only during a call of run.
type turns struct {
	now     time.Duration
	all     []*coroutine
	current *coroutine // nil while the script runs
}

type coroutine struct {
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	ready  func() bool
	ended  bool
}

func always() bool { return true }

func (s *turns) Now() time.Duration  { return s.now }
func (s *turns) NewBell() sched.Bell { return &bell{turns: s} }
func (*turns) Spins() bool           { return false }
func (*turns) YieldProcess()         {}

func (s *turns) YieldGoroutine() {
	if s.current != nil {
		s.sleepUntil(always)
	}
}

func (s *turns) Go(f func()) {
	c := &coroutine{ready: always}
	c.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		c.yield = yield
		f()
		c.ended = true
	})
	s.all = append(s.all, c)
}

func (s *turns) sleepUntil(ready func() bool) {
	s.current.ready = ready
	s.current.yield(struct{}{})
}

// run gives a turn to each goroutine that can go on, and reports whether there was any.
func (s *turns) run() (ran bool) {
	for _, c := range s.all {
		if !c.ended && c.ready() {
			s.current = c
			c.resume()
			s.current = nil
			ran = true
		}
	}
	return ran
}

type bell struct {
	turns *turns
	rung  bool
}

func (b *bell) Ring() { b.rung = true }

func (b *bell) Wait(ctx context.Context, timeout time.Duration) bool {
	began := b.turns.now
	b.turns.sleepUntil(func() bool { return b.rung || ctx.Err() != nil || b.turns.now-began >= timeout })
	rung := b.rung
	b.rung = false
	return rung
}

// A heldRail is one rank's end of a rail. It leaves what is sent on it to the script.
type heldRail struct {
	btl.Base
	info btl.Info
	rank int
	sent *[]*frame // by all ranks, on all rails
	sink btl.Sink
	due  []func() // calls of the sink, for the next Poll
}

func (m *heldRail) Info() btl.Info   { return m.info }
func (m *heldRail) Card() []byte     { return nil }
func (m *heldRail) Start(s btl.Sink) { m.sink = s }
func (m *heldRail) RemovePeer(int)   {}
func (m *heldRail) Arm() bool        { return len(m.due) > 0 }
func (m *heldRail) Close() error     { return nil }

func (m *heldRail) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	for i := range peers {
		reach.Set(i, nil)
	}
	return reach
}

func (m *heldRail) Send(to int, f *btl.Frame) (btl.Result, error) {
	*m.sent = append(*m.sent, &frame{m.rank, to, m.info.Rail, bytes.Clone(f.Header), bytes.Clone(f.Payload)})
	return btl.Copied, nil
}

func (m *heldRail) Poll() bool {
	due := m.due
	m.due = nil
	for _, call := range due {
		call()
	}
	return len(due) > 0
}

// A frame has been sent, and has not arrived.
type frame struct {
	from, to int
	rail     string
	header   wire.Header
	payload  []byte
}

// direction returns the frame's ends as a script writes them.
func (f *frame) direction() string { return fmt.Sprintf("%c->%c", 'A'+f.from, 'A'+f.to) }

func (f *frame) kind() wire.Kind { return f.header.Prefix().Kind }

func (f *frame) String() string {
	words, fields := []string{f.direction(), f.kind().String()}, f.fields()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		words = append(words, name+"="+fields[name])
	}
	return strings.Join(words, " ")
}

// fields returns all that a script can say of the frame.
func (f *frame) fields() map[string]string {
	prefix := f.header.Prefix()
	fields := map[string]string{
		"rail":    f.rail,
		"payload": fmt.Sprint(len(f.payload)),
		"ack":     fmt.Sprint(prefix.Ack),
		"credit":  fmt.Sprint(prefix.Credit),
		"losses":  fmt.Sprint(prefix.Losses),
		"acknow":  fmt.Sprint(prefix.Flags&wire.FlagAckNow != 0),
	}
	if prefix.Kind.Sequenced() {
		fields["sequence"] = fmt.Sprint(prefix.Sequence)
	}
	if body := f.body(); body.IsValid() {
		addFields(fields, body)
	}
	return fields
}

// addFields adds those of a struct, and of the structs in it. A mask is given as its set bits.
func addFields(fields map[string]string, of reflect.Value) {
	for field, value := range of.Fields() {
		switch name := strings.ToLower(field.Name); value.Kind() {
		case reflect.Struct:
			addFields(fields, value)
		case reflect.Array:
			var bits []string
			for i := range 64 * value.Len() {
				if value.Index(i/64).Uint()>>(i%64)&1 != 0 {
					bits = append(bits, strconv.Itoa(i))
				}
			}
			fields[name] = strings.Join(bits, ",")
		default:
			fields[name] = fmt.Sprint(value)
		}
	}
}

// body returns the frame's struct of package wire, which can be changed. It is the zero Value
// for a kind that has no body, or that no scenario has looked into yet.
func (f *frame) body() reflect.Value {
	decoder, ok := decoders[f.kind()]
	if !ok {
		return reflect.Value{}
	}
	return decoder(f.header)
}

func decoder[Body any](decode func(wire.Header) Body) func(wire.Header) reflect.Value {
	return func(h wire.Header) reflect.Value { return reflect.ValueOf(new(decode(h))).Elem() }
}

var decoders = map[wire.Kind]func(wire.Header) reflect.Value{
	wire.KindEager:       decoder(func(h wire.Header) wire.Eager { return wire.Eager{Envelope: wire.DecodeEnvelope(h)} }),
	wire.KindFirst:       decoder(wire.DecodeFirst),
	wire.KindSynchronous: decoder(wire.DecodeSynchronous),
	wire.KindAnnounce:    decoder(wire.DecodeAnnounce),
	wire.KindWithdraw:    decoder(wire.DecodeWithdraw),
	wire.KindRetract:     decoder(wire.DecodeRetract),
	wire.KindRoom:        decoder(wire.DecodeRoom),
	wire.KindAccept:      decoder(wire.DecodeAccept),
	wire.KindDone:        decoder(wire.DecodeDone),
	wire.KindRefuse:      decoder(wire.DecodeRefuse),
	wire.KindReserved:    decoder(wire.DecodeReserved),
	wire.KindChunk:       decoder(wire.DecodeChunk),
	wire.KindChunkAck:    decoder(wire.DecodeChunkAck),
	wire.KindStatus:      decoder(wire.DecodeStatus),
	wire.KindAskLease:    decoder(wire.DecodeAskLease),
	wire.KindLease:       decoder(wire.DecodeLease),
	wire.KindDenyLease:   decoder(wire.DecodeDenyLease),
	wire.KindRecallLease: decoder(wire.DecodeRecallLease),
	wire.KindReturnLease: decoder(wire.DecodeReturnLease),
	wire.KindAccess:      decoder(wire.DecodeAccess),
	wire.KindReply:       decoder(wire.DecodeReply),
	wire.KindDismissal:   decoder(wire.DecodeVerdict),
}

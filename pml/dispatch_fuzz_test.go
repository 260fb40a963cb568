package pml

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A script for FuzzFrames is a list of steps of this many bytes:
//
//	action, kind, payload's length, a, b, c
//
// A step makes the frame that a sound peer might send next, from a, and may then
// spoil it with b and c. So most scripts get far into the protocol.
const stepSize = 6

const (
	sendFrame byte = iota
	spoilHeader
	spoilSealed
	cutHeader
	placeFrame
	sendAhead
	passTime
	actOnProgram
	actions
)

// A setup is what a subject has besides messages, so that the frames of each part find it in use.
type setup byte

const (
	plain setup = iota
	windowed
	replaying
	watching
	setups
)

// The first argument of FuzzFrames chooses a rail and a setup.
var fuzzedRails = []btl.Info{trustedRail, soundRail, {}, {Intact: true}}

func variant(rail int, s setup) byte { return byte(int(s)*len(fuzzedRails) + rail) }

// regionSize is the length of the region that a windowed subject has at the start of its memory.
const regionSize = 256

// A subject is an engine with operations of every kind under way.
type subject struct {
	*rig
	t       *testing.T
	memory  []byte // every buffer is a part of it, with a gap on each side
	model   []byte // what it must hold outside the buffers of pending receives
	pending []pendingOp
	used    int
	setup   setup
	window  *Window // nil unless it is windowed
}

type pendingOp struct {
	Request
	from, to int // what it may write
}

func newSubject(t *testing.T, info btl.Info, s setup) *subject {
	var adjust []func(*Config)
	if s == replaying {
		adjust = append(adjust, withReplay)
	}
	x := &subject{rig: newRig(t, info, adjust...), t: t, setup: s, memory: bytes.Repeat([]byte{0xee}, 4096)}
	x.model = bytes.Clone(x.memory)
	var err error
	switch s {
	case windowed:
		err = x.addWindow()
	case replaying:
		err = private{}.Replayer(x.Engine).Join(t.Context())
	case watching:
		x.Watch()
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{200, 8, 90, 300} {
		x.start(size, true, size == 90)
		x.start(size, false, false)
	}
	return x
}

// addWindow attaches a region, and starts a short and a long access of rank 1's in each direction.
func (x *subject) addWindow() (err error) {
	x.window, err = x.World().AddWindow(Layout{}, []Operator{func(acc, in []byte) { copy(acc, in) }})
	if err != nil {
		return err
	}
	x.used = regionSize
	for _, size := range []int{8, 200} {
		for _, action := range []Action{Get, Put} {
			from := x.used + 8
			x.used = from + size
			o := pendingOp{Request: x.window.Start(&Access{Action: action, Rank: 1, Buf: x.memory[from:x.used]})}
			if action == Get {
				o.from, o.to = from, x.used
			}
			x.pending = append(x.pending, o)
		}
	}
	_, err = x.window.Attach(x.memory[:regionSize])
	return err
}

func (x *subject) start(size int, receive, wildcard bool) {
	from := x.used + 8
	if from+size >= len(x.memory) {
		return
	}
	x.used = from + size
	switch buf, c := x.memory[from:x.used], x.World(); {
	case !receive:
		x.pending = append(x.pending, pendingOp{Request: c.Isend(buf, Layout{}, 1, 0, Standard)})
	case wildcard:
		x.pending = append(x.pending, pendingOp{c.Irecv(buf, Layout{}, AnySource, AnyTag), from, x.used})
	default:
		x.pending = append(x.pending, pendingOp{c.Irecv(buf, Layout{}, 1, 0), from, x.used})
	}
}

// sentOf returns one of the frames of a kind that the engine has sent, or zeros.
func (x *subject) sentOf(k wire.Kind, choice byte) wire.Header {
	all := slices.DeleteFunc(slices.Clone(x.rail.sent), func(h wire.Header) bool { return h.Prefix().Kind != k })
	if len(all) == 0 {
		return make(wire.Header, btl.MaxHeader)
	}
	return all[int(choice)%len(all)]
}

// message returns the envelope of rank 1's next message.
func (x *subject) message() wire.Envelope {
	m := x.envelope(worldID)
	if x.setup == replaying {
		m.Tag, m.Number = wire.Logged, wire.LoggedNumber(0, 0)
	}
	return m
}

// frame returns a frame of any kind, for a payload of the given size. Where a sound peer would
// have a choice, it is made by a.
func (x *subject) frame(k wire.Kind, size, a byte) wire.Frame {
	announced, access := wire.DecodeAnnounce(x.sentOf(wire.KindAnnounce, a)), wire.DecodeAccess(x.sentOf(wire.KindAccess, a))
	world, low, high, yes := uint64(worldID), uint64(a&15), uint64(a>>4), a&0x80 != 0
	region := wire.RegionID{Window: world, Number: uint64(a & 1)}
	switch k {
	case wire.KindEager:
		return wire.Eager{Envelope: x.message()}.Encode()
	case wire.KindFirst:
		return wire.First{Envelope: x.message(), Size: uint64(a)}.Encode()
	case wire.KindAnnounce:
		return wire.Announce{Envelope: x.message(), Size: uint64(a)}.Encode()
	case wire.KindSpeculative:
		return wire.Speculative{Announce: wire.Announce{Envelope: x.message(), Size: uint64(a)}}.Encode()
	case wire.KindSynchronous:
		return wire.Synchronous{Envelope: x.message(), Send: uint32(a & 1)}.Encode()
	case wire.KindWithdraw:
		return wire.Withdraw{Comm: world, Tentative: yes}.Encode()
	case wire.KindRetract:
		return wire.Retract{Retracted: yes}.Encode()
	case wire.KindRoom:
		return wire.Room{Count: uint32(a)}.Encode()
	case wire.KindSupply:
		return wire.Supply{Send: uint32(a & 1)}.Encode()
	case wire.KindRevoke:
		return wire.Revoke{Comm: world}.Encode()
	case wire.KindStray:
		return wire.Stray{Comm: uint64(worldID | planeCollective)}.Encode()

	case wire.KindAccept:
		return wire.Accept{Handle: uint64(announced.Send), Send: announced.Send, Size: announced.Size}.Encode()
	case wire.KindMissed:
		return wire.Missed{Send: announced.Send}.Encode()
	case wire.KindDone:
		return wire.Done{Send: announced.Send}.Encode()
	case wire.KindRefuse:
		return wire.Refuse{Send: announced.Send, Reason: wire.Refusal(high & 3)}.Encode()
	case wire.KindReserved:
		return wire.Reserved{Send: wire.DecodeWithdraw(x.sentOf(wire.KindWithdraw, a)).Send, Reserved: yes}.Encode()
	case wire.KindChunk:
		return wire.Chunk{Handle: wire.DecodeAccept(x.sentOf(wire.KindAccept, a>>4)).Handle, ChunkSize: 64, Index: low}.Encode()
	case wire.KindChunkSum:
		return wire.ChunkSum{Chunk: wire.Chunk{Handle: wire.DecodeAccept(x.sentOf(wire.KindAccept, 0)).Handle, ChunkSize: 64, Index: low, Division: uint32(high)}}.Encode()
	case wire.KindPiece:
		return wire.Piece{Sequence: uint32(low), Size: uint32(size), PieceSize: btl.MinPayloadLimit}.Encode()
	case wire.KindPieceAck:
		return wire.PieceAck{Piece: wire.Piece{Sequence: uint32(low), Index: uint32(high)}}.Encode()
	case wire.KindChunkAck:
		return wire.ChunkAck{Handle: uint64(announced.Send), Base: high}.Encode()

	case wire.KindAskLease:
		return wire.AskLease{Region: region}.Encode()
	case wire.KindReturnLease:
		return wire.ReturnLease{Region: region}.Encode()
	case wire.KindLease:
		return wire.Lease{Region: region, Size: regionSize, ElementSize: 1}.Encode()
	case wire.KindDenyLease:
		return wire.DenyLease{Region: region, Closing: yes}.Encode()
	case wire.KindRecallLease:
		return wire.RecallLease{Region: region, Closing: yes}.Encode()
	case wire.KindAccess:
		m := wire.Access{Region: wire.RegionID{Window: world}, Verb: wire.Verb(low & 7), Offset: 16 * high, Size: uint64(size)}
		switch m.Verb {
		case wire.VerbGet, wire.VerbGetBulk, wire.VerbPutBulk:
			m.Size = 128
		case wire.VerbSwap:
			m.Size /= 2
		}
		return m.Encode()
	case wire.KindReply:
		return wire.Reply{Name: access.Name, Last: yes}.Encode()
	case wire.KindOffer:
		return wire.Offer{Name: access.Name}.Encode()
	case wire.KindGuard:
		return wire.Guard{Slot: uint32(low)}.Encode()
	case wire.KindVacated:
		return wire.Vacated{Region: region}.Encode()
	case wire.KindLock:
		return wire.Lock{Region: region, Ticket: high, Exclusive: yes}.Encode()
	case wire.KindLocked:
		return wire.Locked{Region: region, Ticket: high, Abandoned: yes}.Encode()
	case wire.KindUnlock:
		return wire.Unlock{Region: region, Ticket: high, Used: yes}.Encode()

	case wire.KindOutcome:
		return wire.Outcome{Key: low, Value: high, Count: uint64(a)}.Encode()
	case wire.KindOutcomesWhole:
		return wire.OutcomesWhole{Count: low, Whole: yes}.Encode()
	case wire.KindOutcomesAck:
		return wire.OutcomesAck{Count: low}.Encode()
	case wire.KindPastOutcome:
		return wire.PastOutcome{Key: low, Value: high}.Encode()
	case wire.KindPastDigest:
		return wire.PastDigest{Comm: world, Count: low}.Encode()
	case wire.KindPastHole:
		return wire.PastHole{Comm: world, Number: low}.Encode()
	case wire.KindWelcome:
		return wire.Welcome{Epoch: uint32(low), Informed: yes, Holds: high&1 != 0, Early: high&2 != 0}.Encode()

	case wire.KindDeath, wire.KindLeave, wire.KindDismissal:
		return wire.Verdict{Rank: uint32(low & 3), Code: int32(high & 1), Proved: yes, Witnessed: high&2 != 0}.Encode(k)
	case wire.KindRelease:
		return wire.Release{Granted: yes}.Encode()
	case wire.KindTrial:
		return wire.Trial{Accused: uint32(low & 3), Answer: yes}.Encode()

	case wire.KindStatus:
		return wire.Status{Early: [4]uint64{uint64(a)}}.Encode()
	}
	if k.Size() != wire.PrefixSize {
		x.t.Fatalf("a frame of the kind %v has a body, which this function must learn to make", k)
	}
	return wire.Bare(k)
}

func (x *subject) step(action, k, size, a, b, c byte) {
	switch action {
	case passTime:
		x.ack, x.granted = x.peers.get(1).conn.NextSequence()-uint32(b%4), x.granted+uint32(c)
		x.pass(time.Duration(a) * time.Millisecond)
		return
	case actOnProgram:
		x.act(a, int(size))
		return
	case sendAhead:
		x.sequence += uint32(int8(b))
		defer func() { x.sequence -= uint32(int8(b)) + 1 }()
	}
	h, payload := x.header(x.frame(wire.Kind(k)%(wire.Kinds-1)+1, size, a)), make([]byte, size)
	if action == spoilHeader {
		h[int(b)%len(h)] ^= c
	}
	if !x.rail.info.Intact {
		h = sealed(h, payload)
	}
	switch action {
	case spoilSealed:
		h[int(b)%len(h)] ^= c
	case cutHeader:
		h = append(h[:cap(h)], make([]byte, btl.SpareHeader)...)[:1+b%btl.MaxHeader]
	}
	x.inPoll(func(s btl.Sink) {
		if action != placeFrame {
			s.Frame(1, h, payload)
			return
		}
		dst := s.Place(1, h, len(payload))
		if dst != nil && len(dst) != len(payload) {
			x.t.Errorf("%d bytes were given a place of %d", len(payload), len(dst))
		}
		copy(dst, payload)
		if b%2 == 0 {
			s.Placed(1, h, len(payload))
		}
	})
}

func (x *subject) act(a byte, size int) {
	switch a % 8 {
	case 0, 1, 2:
		x.start(size, a%8 > 0, a%8 == 2)
	case 3:
		if len(x.pending) > 0 {
			x.pending[size%len(x.pending)].Cancel()
		}
	case 4:
		if m, _, ok, _ := x.World().Iclaim(1, AnyTag); ok {
			x.Progress()
			x.pending = append(x.pending, pendingOp{Request: m.Irecv(nil, Layout{})})
		}
	case 5:
		x.rail.full = !x.rail.full
		x.inPoll(func(s btl.Sink) { s.Room(1) })
	case 6:
		x.rail.borrows = !x.rail.borrows
	case 7:
		x.inPoll(func(s btl.Sink) {
			x.rail.handBack()
			s.Fail(1, reliable.ErrBadHeader)
		})
	}
}

// check holds the engine to its buffers and to its limits.
func (x *subject) check() {
	x.pending = slices.DeleteFunc(x.pending, func(o pendingOp) bool {
		_, done, _ := o.Test()
		copy(x.model[o.from:o.to], x.memory[o.from:o.to])
		return done
	})
	if x.window != nil {
		copy(x.model, x.memory[:regionSize])
	}
	if !bytes.Equal(x.memory, x.model) {
		x.t.Fatal("memory outside the buffers of pending receives has been written")
	}
	// Each step can add one announcement, which needs no credit.
	if held := x.credit.Held(); held < 0 || held > minUnexpectedLimit+maxSteps*credit.Cost(255) {
		x.t.Fatalf("%d bytes are held", held)
	}
}

const maxSteps = 256

func TestEveryKindOfFrameHasCodeThatActsOnIt(t *testing.T) {
	for k := wire.KindEager; k < wire.Kinds; k++ {
		x := newSubject(t, trustedRail, replaying)
		x.arrive(x.header(x.frame(k, 0, 0)), nil)
		if err := x.peers.get(1).gone(); err != nil && strings.Contains(err.Error(), wire.Unhandled) {
			t.Errorf("%v: add a case to its part's Handle method", k)
		}
	}
}

func FuzzFrames(f *testing.F) {
	step := func(action byte, k wire.Kind, size, a byte) []byte { return []byte{action, byte(k - 1), size, a, 0, 0} }
	for rail := range byte(4) {
		f.Add(rail, slices.Concat(
			step(sendFrame, wire.KindAnnounce, 0, 130), step(placeFrame, wire.KindChunk, 64, 1), step(sendFrame, wire.KindChunk, 64, 0),
			step(sendFrame, wire.KindEager, 20, 0), step(sendFrame, wire.KindFirst, 32, 40), step(sendFrame, wire.KindNext, 8, 0),
			step(sendFrame, wire.KindAccept, 0, 0), step(sendFrame, wire.KindChunkAck, 0, 0x20), step(passTime, 1, 0, 200),
			step(sendFrame, wire.KindChunk, 2, 2), step(sendFrame, wire.KindDone, 0, 0), step(sendFrame, wire.KindStatus, 0, 5),
			step(sendFrame, wire.KindEager, 1, 0), step(sendFrame, wire.KindAnnounce, 64, 9), step(sendFrame, wire.KindWithdraw, 0, 0),
			step(sendFrame, wire.KindFirst, 1, 9), step(actOnProgram, 1, 0, 4), step(sendFrame, wire.KindRevoke, 0, 0),
			step(sendFrame, wire.KindGoodbye, 0, 0),
		))
		for action := range actions {
			for k := wire.KindEager; k < wire.Kinds; k++ {
				if (action+byte(k))%4 == rail {
					f.Add(rail, []byte{action, byte(k - 1), 9, 7, 17, 0x80})
				}
			}
		}
	}
	for k := wire.KindEager; k < wire.Kinds; k++ {
		for s := range setups {
			f.Add(variant(int(k)%len(fuzzedRails), s), step(sendFrame, k, 0, 0x80))
		}
	}
	f.Add(variant(0, windowed), slices.Concat(
		step(sendFrame, wire.KindLease, 0, 0), step(sendFrame, wire.KindReply, 8, 0x80), step(sendFrame, wire.KindAskLease, 0, 0),
		step(sendFrame, wire.KindAccess, 16, byte(wire.VerbPut)), step(sendFrame, wire.KindAccess, 0, byte(wire.VerbPutBulk)),
		step(sendFrame, wire.KindChunk, 64, 0), step(sendFrame, wire.KindRecallLease, 0, 0), step(sendFrame, wire.KindReturnLease, 0, 0),
	))
	f.Fuzz(play)
}

// The fuzzer's first step tends to be the peer's last. These scripts are mostly sound.
func TestRandomFramesBreakNothing(t *testing.T) {
	often := []wire.Kind{wire.KindEager, wire.KindSynchronous, wire.KindAnnounce, wire.KindAnnounce, wire.KindChunk, wire.KindChunk, wire.KindChunkAck, wire.KindStatus, wire.KindWithdraw}
	for seed := range uint64(*scripts) {
		random := rand.New(rand.NewPCG(seed, 0))
		script := make([]byte, 40*stepSize)
		for s := range slices.Chunk(script, stepSize) {
			for i := range s {
				s[i] = byte(random.Uint32())
			}
			if random.IntN(16) > 0 {
				s[0] = []byte{sendFrame, sendFrame, passTime, actOnProgram}[s[0]%4]
			}
			if s[0] != actOnProgram && random.IntN(8) > 0 {
				k := often[random.IntN(len(often))]
				s[1] = byte(k - 1)
				if k == wire.KindAnnounce || k == wire.KindChunk {
					s[2], s[3] = 64, s[3]&0xc0
				}
			}
		}
		for s := range setups {
			t.Run(fmt.Sprint("seed ", seed, " setup ", s), func(t *testing.T) { play(t, variant(int(seed)%len(fuzzedRails), s), script) })
		}
	}
}

var scripts = flag.Int("scripts", 200, "the number of seeds for TestRandomFramesBreakNothing")

func play(t *testing.T, choice byte, script []byte) {
	rails := byte(len(fuzzedRails))
	x := newSubject(t, fuzzedRails[choice%rails], setup(choice/rails)%setups)
	for s := range slices.Chunk(script[:min(len(script)/stepSize, maxSteps)*stepSize], stepSize) {
		x.step(s[0]%actions, s[1], s[2], s[3], s[4], s[5])
		x.check()
	}
	x.PeerFailed(1, 0, nil)
	x.World().Revoke()                              // a peer that has said goodbye ends no wildcard
	x.pass(bml.TickInterval + 250*time.Millisecond) // so long is a peer that has gone still answered
	x.Progress()
	if x.setup == replaying {
		x.Abort() // until then, they wait for its replacement
	}
	x.check()
	if len(x.pending) > 0 {
		t.Fatalf("operations outlive their peer: %v", x.Dump())
	}
	x.Abort()
	if x.credit.Held() != 0 {
		t.Fatalf("%d bytes are held for good", x.credit.Held())
	}
}

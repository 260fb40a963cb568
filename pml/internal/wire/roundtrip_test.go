package wire

import (
	"bytes"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

// A codec encodes and decodes the body of one kind of frame. The bodies are of many types,
// and the tests go through their fields by reflection.
type codec struct {
	body   reflect.Type
	encode func(reflect.Value) Frame
	decode func(Header) reflect.Value
}

func codecOf[T any](encode func(T) Frame, decode func(Header) T) codec {
	return codec{
		body:   reflect.TypeFor[T](),
		encode: func(v reflect.Value) Frame { return encode(v.Interface().(T)) },
		decode: func(h Header) reflect.Value { return reflect.ValueOf(decode(h)) },
	}
}

func bare(k Kind) codec {
	return codecOf(func(struct{}) Frame { return Bare(k) }, func(Header) struct{} { return struct{}{} })
}

func verdict(k Kind) codec {
	return codecOf(func(v Verdict) Frame { return v.Encode(k) }, DecodeVerdict)
}

var codecs = map[Kind]codec{
	KindEager:       codecOf(Eager.Encode, func(h Header) Eager { return Eager{DecodeEnvelope(h)} }),
	KindFirst:       codecOf(First.Encode, DecodeFirst),
	KindNext:        bare(KindNext),
	KindSynchronous: codecOf(Synchronous.Encode, DecodeSynchronous),
	KindAnnounce:    codecOf(Announce.Encode, DecodeAnnounce),
	KindWithdraw:    codecOf(Withdraw.Encode, DecodeWithdraw),
	KindRetract:     codecOf(Retract.Encode, DecodeRetract),
	KindSpeculative: codecOf(Speculative.Encode, func(h Header) Speculative { return Speculative{DecodeAnnounce(h)} }),
	KindAskCredit:   bare(KindAskCredit),
	KindCredit:      bare(KindCredit),
	KindSupply:      codecOf(Supply.Encode, DecodeSupply),
	KindWake:        bare(KindWake),
	KindAskRoom:     bare(KindAskRoom),
	KindRoom:        codecOf(Room.Encode, DecodeRoom),
	KindRevoke:      codecOf(Revoke.Encode, DecodeRevoke),
	KindStray:       codecOf(Stray.Encode, DecodeStray),

	KindAccept:   codecOf(Accept.Encode, DecodeAccept),
	KindMissed:   codecOf(Missed.Encode, DecodeMissed),
	KindChunkSum: codecOf(ChunkSum.Encode, DecodeChunkSum),
	KindPieceAck: codecOf(PieceAck.Encode, func(h Header) PieceAck { return PieceAck{DecodePiece(h)} }),
	KindPiece:    codecOf(Piece.Encode, DecodePiece),
	KindDone:     codecOf(Done.Encode, DecodeDone),
	KindRefuse:   codecOf(Refuse.Encode, DecodeRefuse),
	KindReserved: codecOf(Reserved.Encode, DecodeReserved),
	KindChunk:    codecOf(Chunk.Encode, DecodeChunk),
	KindChunkAck: codecOf(ChunkAck.Encode, DecodeChunkAck),

	KindAskLease:    codecOf(AskLease.Encode, DecodeAskLease),
	KindReturnLease: codecOf(ReturnLease.Encode, DecodeReturnLease),
	KindLease:       codecOf(Lease.Encode, DecodeLease),
	KindDenyLease:   codecOf(DenyLease.Encode, DecodeDenyLease),
	KindRecallLease: codecOf(RecallLease.Encode, DecodeRecallLease),
	KindAccess:      codecOf(Access.Encode, DecodeAccess),
	KindReply:       codecOf(Reply.Encode, DecodeReply),
	KindOffer:       codecOf(Offer.Encode, DecodeOffer),
	KindGuard:       codecOf(Guard.Encode, DecodeGuard),
	KindVacated:     codecOf(Vacated.Encode, DecodeVacated),
	KindLock:        codecOf(Lock.Encode, DecodeLock),
	KindLocked:      codecOf(Locked.Encode, DecodeLocked),
	KindUnlock:      codecOf(Unlock.Encode, DecodeUnlock),

	KindOutcome:       codecOf(Outcome.Encode, DecodeOutcome),
	KindOutcomesWhole: codecOf(OutcomesWhole.Encode, DecodeOutcomesWhole),
	KindOutcomesAck:   codecOf(OutcomesAck.Encode, DecodeOutcomesAck),
	KindPastOutcome:   codecOf(PastOutcome.Encode, DecodePastOutcome),
	KindPastDigest:    codecOf(PastDigest.Encode, DecodePastDigest),
	KindPastHole:      codecOf(PastHole.Encode, DecodePastHole),
	KindWelcome:       codecOf(Welcome.Encode, DecodeWelcome),
	KindReady:         bare(KindReady),
	KindMore:          bare(KindMore),

	KindDeath:     verdict(KindDeath),
	KindLeavers:   bare(KindLeavers),
	KindLeave:     verdict(KindLeave),
	KindRelease:   codecOf(Release.Encode, DecodeRelease),
	KindGoodbye:   bare(KindGoodbye),
	KindTrial:     codecOf(Trial.Encode, DecodeTrial),
	KindDismissal: verdict(KindDismissal),

	KindStatus: codecOf(Status.Encode, DecodeStatus),
}

// eachKind runs a test for every constant of Kind, whether or not it has a row and a codec.
func eachKind(t *testing.T, test func(*testing.T, Kind, codec)) {
	for k := Kind(1); k < Kinds; k++ {
		t.Run(k.String(), func(t *testing.T) {
			c, ok := codecs[k]
			switch {
			case k.Size() == 0 || k.Part() == 0 || kinds[k].name == "":
				t.Fatal("the kind has no complete row in kind.go")
			case !ok:
				t.Fatal("the kind has no entry in codecs")
			}
			test(t, k, c)
		})
	}
}

// fill sets every field of a body from the numbers that next gives.
func fill(v reflect.Value, next func() uint64) {
	switch {
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), next)
		}
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), next)
		}
	case v.Kind() == reflect.Bool:
		v.SetBool(next()&1 != 0)
	case v.CanInt():
		v.SetInt(int64(next()))
	default:
		v.SetUint(next())
	}
}

func (c codec) filled(next func() uint64) reflect.Value {
	v := reflect.New(c.body).Elem()
	fill(v, next)
	// The narrow fields get values that the header can hold. spill_test.go has the others.
	switch m := v.Addr().Interface().(type) {
	case *Speculative:
		m.Size &= spilledAnnounceSize
	case *Announce:
		m.Size &= spilledAnnounceSize
	case *Access:
		m.Size &= spilledAccessSize
		m.Verb &= verbBits
	case *ChunkAck:
		m.Base &= spilledAckBase
	}
	return v
}

// header returns a frame's header as it arrives, so that to read beyond it panics.
func header(f Frame) Header {
	h := new(Buffer).Build(Lead(f.Kind, 0, 0, 0), 0, &f)
	return h[:len(h):len(h)]
}

func TestEveryKindDecodesToWhatWasEncoded(t *testing.T) {
	eachKind(t, func(t *testing.T, k Kind, c codec) {
		rapid.Check(t, func(t *rapid.T) {
			// mix spreads the small numbers that rapid prefers over all the bits.
			sent := c.filled(func() uint64 { return mix(rapid.Uint64().Draw(t, "field")) })
			h := header(c.encode(sent))
			if h.Prefix().Kind != k || len(h) != k.Size() {
				t.Fatalf("it is encoded as %d bytes of kind %v", len(h), h.Prefix().Kind)
			}
			if got := c.decode(h); !got.Equal(sent) {
				t.Fatalf("sent %+v, and got %+v", sent, got)
			}
		})
	})
}

func TestEveryKindIsAsLongAsItsFieldsRoundedUpToAWord(t *testing.T) {
	eachKind(t, func(t *testing.T, k Kind, c codec) {
		f := c.encode(c.filled(func() uint64 { return 1<<64 - 1 }))
		used := len(bytes.TrimRight(f.body[:], "\x00"))
		if want := PrefixSize + (used+7)&^7; k.Size() != want {
			t.Errorf("its row says %d bytes, and its fields need %d", k.Size(), want)
		}
	})
}

func FuzzDecodingReadsNothingBeyondTheSizeOfTheKind(f *testing.F) {
	for k := range Kinds + 1 {
		f.Add(uint8(k), bytes.Repeat([]byte{0xff}, len(Buffer{})))
		f.Add(uint8(k), []byte("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"))
	}
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		k := Kind(kind)
		c, ok := codecs[k]
		if !ok {
			if k.Size() != 0 {
				t.Fatalf("%v has a size, and no entry in codecs", k)
			}
			return
		}
		exact := make(Header, k.Size())
		copy(exact, data)
		got := c.decode(exact)
		if again := c.decode(header(c.encode(got))); !again.Equal(got) {
			t.Errorf("%x decodes to %+v, which comes back as %+v", exact, got, again)
		}
	})
}

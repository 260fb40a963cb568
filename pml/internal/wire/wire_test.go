package wire

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/railyard-mpi/railyard/btl"
)

func kindsWhere(is func(Kind) bool) (all []Kind) {
	for k := Kind(1); k < Kinds; k++ {
		if is(k) {
			all = append(all, k)
		}
	}
	return all
}

func TestOnlyTheKindsThatMayBeLostAreOutsideTheSequence(t *testing.T) {
	got := kindsWhere(func(k Kind) bool { return !k.Sequenced() })
	if want := []Kind{KindChunk, KindChunkSum, KindChunkAck, KindPiece, KindPieceAck, KindStatus, KindTrial, KindDismissal}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheNewsIsTheSequencedFramesOfMembership(t *testing.T) {
	got, want := kindsWhere(Kind.IsNews), kindsWhere(func(k Kind) bool { return k.Sequenced() && k.Part() == Membership })
	if len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEachKindHasANameOfItsOwnAndNoOtherByteIsAKind(t *testing.T) {
	named := make(map[string]Kind)
	for i := range 256 {
		k := Kind(i)
		if other, taken := named[k.String()]; taken {
			t.Errorf("kinds %d and %d are both %q", other, k, k)
		}
		named[k.String()] = k
		if (k == 0 || k >= Kinds) && (k.Size() != 0 || k.Part() != 0 || !strings.HasPrefix(k.String(), "Kind(")) {
			t.Errorf("%d passes for a kind, %v", k, k)
		}
	}
}

func TestAHeaderIsLaidOutAsThePackageCommentSays(t *testing.T) {
	p := Prefix{Kind: KindRoom, Flags: FlagAckNow, Losses: 0x0403, Sequence: 0x08070605, Ack: 0x0c0b0a09, Credit: 0x100f0e0d}
	f := Room{Count: 0x14131211}.Encode()
	h := new(Buffer).Build(Lead(p.Kind, p.Flags, p.Losses, p.Sequence), Counters(p.Ack, p.Credit), &f)
	if got, want := hex.EncodeToString(h), "0a02030405060708090a0b0c0d0e0f101112131400000000"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if h.Prefix() != p {
		t.Errorf("got %+v, want %+v", h.Prefix(), p)
	}
}

func TestTheFastPathAndTheSlowOneAgreeOnAnEagerHeader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, m := rapid.Make[Prefix]().Draw(t, "prefix"), rapid.Make[Envelope]().Draw(t, "envelope")
		lead, counters := Lead(KindEager, p.Flags, p.Losses, p.Sequence), Counters(p.Ack, p.Credit)
		var fast EagerHeader
		fast.Set(lead, counters, m)
		f := Eager{m}.Encode()
		if slow := new(Buffer).Build(lead, counters, &f); !bytes.Equal(fast[:], slow) {
			t.Fatalf("the fast path writes %x, and the slow one %x", fast, slow)
		}

		w := (*PrefixBytes)(fast[:]).Lead()
		gotPrefix := Prefix{Kind: p.Kind, Flags: w.Flags(), Losses: w.Losses(), Sequence: w.Sequence()}
		gotPrefix.Ack, gotPrefix.Credit = (*PrefixBytes)(fast[:]).Counters()
		got := Envelope{Comm: fast.Comm(), Number: fast.Number()}
		got.Tag, got.Signature = fast.Label()
		if gotPrefix != p || got != m {
			t.Fatalf("the fast path reads %+v and %+v", gotPrefix, got)
		}
	})
}

func TestTheFastPathWritesASynchronousFrameAsTheSlowOneDoes(t *testing.T) {
	m := Synchronous{Envelope: Envelope{Comm: 1, Tag: 2, Signature: 3, Number: 4}, Send: 5}
	var fast InlineBuffer
	fast.Eager().Set(Lead(KindEager, FlagEcho, 6, 7), 8, m.Envelope)
	f := m.Encode()
	if got, want := fast.Synchronous(m.Send), new(Buffer).Build(Lead(KindSynchronous, FlagEcho, 6, 7), 8, &f); !bytes.Equal(got, want) {
		t.Errorf("the fast path writes %x, and the slow one %x", got, want)
	}
}

func TestTheFastPathTakesOnlyAWholeFrameOfTheProgramsThatAsksForNothing(t *testing.T) {
	for i := range 1 << 16 {
		k, f := Kind(i), Flags(i>>8)
		want := k.Sequenced() && (k.Part() == Matching || k.Part() == Transfer || k.Part() == RMA) && (f == 0 || f == FlagEcho)
		lead, size := LeadWord(Lead(k, f, 0xffff, 7)), max(k.Size(), PrefixSize)
		if lead.IsOrdinary(size) != want || lead.IsOrdinary(size+1) {
			t.Fatalf("for %v with the flags %b it should say %v, and false for another length", k, f, want)
		}
	}
}

func TestAnyFlippedBitBreaksTheSeal(t *testing.T) {
	const payloadSum = 0xfeedface
	f := Announce{Size: 5}.Encode()
	var b Buffer
	h := b.Build(Lead(f.Kind, 0, 0, 1), 0, &f).Seal(payloadSum)
	if len(h) != f.Kind.Size()+ChecksumSize || &h[0] != &b[0] {
		t.Fatalf("the longest header takes %d bytes when sealed, or has left its buffer", len(h))
	}
	if !h.Intact() || !h.Covers(payloadSum) || h.Covers(payloadSum+1) {
		t.Fatal("a header that is as it was sealed does not verify its own payload, and that alone")
	}
	for bit := range 8 * len(h) {
		damaged := slices.Clone(h)
		damaged[bit/8] ^= 1 << (bit % 8)
		if damaged.Intact() {
			t.Errorf("bit %d can flip unnoticed", bit)
		}
	}
}

func TestEverySealedHeaderLeavesTheSpareBytesToWrappers(t *testing.T) {
	for k := range Kinds {
		if size := k.Size() + ChecksumSize; size > btl.MaxHeader-btl.SpareHeader {
			t.Errorf("%v takes %d bytes", k, size)
		}
	}
}

func TestAHeaderTooShortForAPrefixIsNeverIntact(t *testing.T) {
	for size := range PrefixSize {
		if h := make(Header, size); h.Intact() || h.Seal(0).Intact() {
			t.Errorf("one of %d bytes is", size)
		}
	}
}

func TestSequenceNumbersCompareAcrossTheWrap(t *testing.T) {
	for _, n := range []uint32{0, 1<<31 - 1, 1<<32 - 1} {
		if After(n, n) || !After(n+1, n) || After(n, n+1) || !After(n+1<<30, n) {
			t.Errorf("the order is wrong around %d", n)
		}
	}
}

func TestALoggedMessageCarriesItsEpochAndDigestInItsNumber(t *testing.T) {
	if m := (Envelope{Number: LoggedNumber(0xfffffffe, 0x80000001)}); m.Epoch() != 0xfffffffe || m.Digest() != 0x80000001 {
		t.Errorf("got the epoch %x and the digest %x", m.Epoch(), m.Digest())
	}
}

func TestRunsOfRanksComeBackInOrder(t *testing.T) {
	payload := AppendRun(AppendRun(nil, 1, 2), 1<<20, 1<<31)
	var got []uint32
	for run := range slices.Chunk(payload, RunSize) {
		first, count := DecodeRun(run)
		got = append(got, first, count)
	}
	if want := []uint32{1, 2, 1 << 20, 1 << 31}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDerivedIDsDifferAndLeaveRoomForThePlanes(t *testing.T) {
	seen := make(map[uint64]bool)
	for parent := range uint64(64) {
		for n := range uint64(64) {
			id := ChildID(parent, n)
			if seen[id] || id&PlaneBits != 0 || id>>63 == 0 {
				t.Fatalf("child %d of %d is %x", n, parent, id)
			}
			seen[id] = true
		}
	}
}

func TestTheVersionChangesWithTheKinds(t *testing.T) {
	sum := crc32.NewIEEE()
	for k := range Kinds {
		fmt.Fprintln(sum, k, k.Size())
	}
	const version, kindsSum = 9, 0x614894a2
	if Version != version || sum.Sum32() != kindsSum {
		t.Errorf("version %d has the kinds %#x. If the kinds have changed, raise Version. Then record both here", Version, sum.Sum32())
	}
}

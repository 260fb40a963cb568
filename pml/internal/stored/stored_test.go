package stored

import (
	"bytes"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// sender is the rank that sends every message.
const sender = 1

var (
	payload = bytes.Repeat([]byte("0123456"), 1000)
	offer   = wire.NewKeys(nil, "ofi").With(0, btl.Key{7}).With(2, btl.Key{8})
)

type rig struct {
	Messages
	t        *testing.T
	cells    slab.Store
	accounts [2]credit.Account
}

func newRig(t *testing.T) *rig {
	r, pool := &rig{t: t}, credit.NewPool(1<<20, 2)
	r.accounts = [2]credit.Account{pool.Open(0), pool.Open(0)}
	r.Messages = New(&r.cells, func(rank int) *credit.Account { return &r.accounts[rank] })
	t.Cleanup(r.cells.Release)
	t.Cleanup(r.Entries.Release)
	return r
}

func message(flags uint8) *match.Entry {
	return &match.Entry{Key: match.KeyOf(sender, 5), Size: uint64(len(payload)), Flags: flags}
}

func (r *rig) wantHeld(want int) {
	r.t.Helper()
	if got, other := r.accounts[sender].Held(), r.accounts[0].Held(); got != want || other != 0 {
		r.t.Errorf("the sender is charged %d and another rank %d, want %d and 0", got, other, want)
	}
}

func (r *rig) wantPayload(ref Ref) {
	r.t.Helper()
	got := make([]byte, len(payload))
	r.Read(ref, got)
	if !bytes.Equal(got, payload) {
		r.t.Error("the payload is not what was sent")
	}
}

// forms are the ways in which a message arrives.
var forms = []struct {
	name  string
	flags uint8
	data  []byte
	cost  int
}{
	{"whole", 0, payload, credit.Cost(len(payload))},
	{"partial", Partial, payload[:10], credit.Cost(len(payload))},
	{"announced", Announced, nil, credit.EntryCost},
	{"announced with a region", Announced, offer, credit.Cost(wire.KeysSize(2))},
}

func TestASenderIsChargedForAMessageUntilItIsFreedWhateverBecomesOfIt(t *testing.T) {
	for _, form := range forms {
		for _, fate := range []struct {
			name   string
			befall func(*Messages, Ref)
			// becomes is the only flag that is left, if the data is dropped.
			becomes uint8
		}{
			{"orphaned", (*Messages).Orphan, 0},
			{"absorbed", (*Messages).MakeAbsorbed, Absorbed},
			{"made a hole", (*Messages).MakeHole, Hole},
		} {
			t.Run(form.name+" and "+fate.name, func(t *testing.T) {
				r := newRig(t)
				ref, _ := r.Add(message(form.flags), form.data)
				r.wantHeld(form.cost)
				fate.befall(&r.Messages, ref)
				if fate.becomes == 0 {
					r.wantHeld(form.cost)
				} else {
					r.wantHeld(credit.EntryCost)
					if entry := r.At(ref); entry.Flags != fate.becomes || entry.Data != 0 {
						t.Errorf("its entry is %+v", entry)
					}
				}
				r.Free(ref)
				r.wantHeld(0)
			})
		}
	}
}

func TestOnlyAMessageThatIsNotWholeIsOrphaned(t *testing.T) {
	r := newRig(t)
	for _, form := range forms {
		ref, _ := r.Add(message(form.flags), form.data)
		r.Orphan(ref)
		if r.Is(ref, Orphaned) != (form.flags != 0) {
			t.Errorf("one that is %s has the flags %b", form.name, r.At(ref).Flags)
		}
	}
}

func TestAMessageInPartsIsWholeAfterTheLast(t *testing.T) {
	r := newRig(t)
	ref, chain := r.Add(message(Partial|Seen), nil)
	r.Append(ref, &chain, payload[:4000], false)
	if !r.Is(ref, Partial) {
		t.Error("it is whole too soon")
	}
	r.Append(ref, &chain, payload[4000:], true)
	if r.At(ref).Flags != Seen || r.Source(ref) != sender {
		t.Errorf("its entry is %+v", r.At(ref))
	}
	r.wantPayload(ref)
	r.wantHeld(credit.Cost(len(payload)))
}

func TestAnAnnouncementKeepsTheKeysThatItOffers(t *testing.T) {
	r := newRig(t)
	with, _ := r.Add(message(Announced), offer[:])
	without, _ := r.Add(message(Announced), nil)
	if got := r.Offer(with); !bytes.Equal(got, offer) {
		t.Errorf("got %v, want %v", got, offer)
	}
	if got := r.Offer(without); got != nil {
		t.Errorf("one that offers none has %v", got)
	}
}

func TestAMessageThatIsSentAgainFillsItsHoleAndCannotBeWithdrawn(t *testing.T) {
	r := newRig(t)
	ref, _ := r.Add(message(Announced), offer[:])
	r.MakeHole(ref)
	again := message(Partial)
	again.ID = 9
	chain := r.Fill(ref, again, payload[:10])
	r.Append(ref, &chain, payload[10:], true)
	if entry := r.At(ref); entry.Flags != Seen || entry.ID != again.ID {
		t.Errorf("its entry is %+v", entry)
	}
	r.wantPayload(ref)
	r.wantHeld(credit.Cost(len(payload)))
}

func TestTheMemoryOfAFreedMessageGoesToTheNext(t *testing.T) {
	r := newRig(t)
	first, firstChain := r.Add(message(Announced), offer[:8])
	r.Free(first)
	second, secondChain := r.Add(message(Announced), offer[:8])
	if first != second || firstChain.Head != secondChain.Head {
		t.Errorf("the first had entry %d and cell %d, and the second has %d and %d", first, firstChain.Head, second, secondChain.Head)
	}
}

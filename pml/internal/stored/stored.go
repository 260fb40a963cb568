// Package stored keeps the messages that have arrived and that no receive has taken.
// It does not queue them: that is the matcher's work.
//
// Invariant: each sender's account holds exactly the footprints of its stored messages.
package stored

import (
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A Ref names a stored message. No message has the Ref 0.
type Ref = slab.Ref

// The flags of a stored message. One that has none is whole, and its payload is here.
const (
	Announced = 1 << iota // the sender has its bytes; its data is a wire.Keys, or nothing
	Partial               // the rest of its fragments are on their way
	Seen                  // it has been probed, and cannot be withdrawn
	Orphaned              // its sender went before it was whole
	Absorbed              // a cut has its bytes
	Hole                  // its sender's replacement is to send it again
	Reserved              // its sender may retract it
	Carried               // it is Announced, but its data is its payload, which came with the announcement or after it
)

// Messages is one rank's stored messages.
type Messages struct {
	// Entries is for the queues of package match, which link them.
	Entries match.Entries

	cells     *slab.Store
	accountOf func(rank int) *credit.Account
	offer     wire.Keys // the last that was read
}

// New returns an empty store, which keeps payloads in cells and charges them to their senders' accounts.
func New(cells *slab.Store, accountOf func(rank int) *credit.Account) Messages {
	return Messages{cells: cells, accountOf: accountOf}
}

// At returns a message's entry. Callers may set Seen, Orphaned and Reserved in its flags.
func (m *Messages) At(r Ref) *match.Entry { return m.Entries.At(r) }

// Source returns the rank in the job of a message's sender.
func (m *Messages) Source(r Ref) int { return int(m.At(r).Key.Source()) }

// Is reports whether a message has any of the flags.
func (m *Messages) Is(r Ref, flags uint8) bool { return m.At(r).Flags&flags != 0 }

// Add stores a message with a copy of its data so far. The chain is for Append.
func (m *Messages) Add(message *match.Entry, data []byte) (Ref, slab.Chain) {
	r := m.Entries.New()
	*m.At(r) = *message
	return r, m.setData(r, data)
}

// AddWhole is Add for a message that has all come, from the sender whose account that is.
func (m *Messages) AddWhole(key match.Key, signature uint32, payload []byte, account *credit.Account) Ref {
	r := m.Entries.New()
	entry := m.At(r)
	entry.Key, entry.Size, entry.Signature = key, uint64(len(payload)), signature
	entry.ID, entry.Flags = 0, 0
	account.Hold(credit.Cost(len(payload)))
	entry.Data = m.cells.Put(payload)
	return r
}

// TakeWhole is Read and then Free, for a message that is whole and as long as dst.
func (m *Messages) TakeWhole(r Ref, dst []byte, account *credit.Account) {
	account.Hold(-credit.Cost(len(dst)))
	m.cells.Take(m.At(r).Data, dst)
	m.Entries.Free(r)
}

// Fill stores a message in the Hole that was kept for it, which keeps its place in its queue.
func (m *Messages) Fill(hole Ref, message *match.Entry, data []byte) slab.Chain {
	m.charge(hole, -1)
	entry := m.At(hole)
	entry.Flags = message.Flags | Seen
	entry.ID = message.ID
	return m.setData(hole, data)
}

func (m *Messages) setData(r Ref, data []byte) (chain slab.Chain) {
	m.cells.Append(&chain, data)
	m.At(r).Data = chain.Head
	m.charge(r, 1)
	return chain
}

// Append adds a fragment to a Partial message.
func (m *Messages) Append(r Ref, chain *slab.Chain, fragment []byte, last bool) {
	m.cells.Append(chain, fragment)
	entry := m.At(r)
	entry.Data = chain.Head
	if last {
		entry.Flags &^= Partial
	}
}

// Supply gives an Announced message its payload, unless something has happened to it but a probe.
func (m *Messages) Supply(r Ref, payload []byte) {
	if entry := m.At(r); entry.Flags&^Seen == Announced && entry.Size == uint64(len(payload)) {
		m.dropData(r)
		entry.Flags |= Carried
		m.setData(r, payload)
	}
}

// Read fills dst from the start of a message's data.
func (m *Messages) Read(r Ref, dst []byte) { m.cells.Read(m.At(r).Data, dst) }

// Offer returns the remote memory that an Announced message offers, if any. It is good until the next call.
func (m *Messages) Offer(r Ref) wire.Keys {
	if entry := m.At(r); entry.Data == 0 || entry.Flags&Carried != 0 {
		return nil
	}
	m.offer = wire.NewKeys(m.offer, "")
	m.Read(r, m.offer)
	m.offer = slices.Grow(m.offer, m.offer.Size())[:m.offer.Size()]
	m.Read(r, m.offer)
	return m.offer
}

// MakeAbsorbed drops a message's data, since a cut takes its bytes.
func (m *Messages) MakeAbsorbed(r Ref) {
	m.dropData(r)
	m.At(r).Flags = Absorbed
	m.charge(r, 1)
}

// MakeHole drops what there is of a message, since it will be sent again.
func (m *Messages) MakeHole(r Ref) {
	m.dropData(r)
	m.At(r).Flags = Hole
	m.charge(r, 1)
}

// Orphan marks a message whose sender has gone, unless it is whole.
func (m *Messages) Orphan(r Ref) {
	if m.Is(r, Announced|Partial) {
		m.At(r).Flags |= Orphaned
	}
}

// Free forgets a message that is in no queue.
func (m *Messages) Free(r Ref) {
	m.dropData(r)
	m.Entries.Free(r)
}

func (m *Messages) dropData(r Ref) {
	m.charge(r, -1)
	entry := m.At(r)
	m.cells.FreeFrom(entry.Data)
	entry.Data = 0
}

func (m *Messages) charge(r Ref, sign int) {
	entry := m.At(r)
	m.accountOf(int(entry.Key.Source())).Hold(sign * Footprint(entry))
}

// Footprint returns the memory that a stored message takes, or will when it is whole.
func Footprint(entry *match.Entry) int {
	switch {
	case entry.Flags&(Absorbed|Hole) != 0:
	case entry.Flags&(Announced|Carried) != Announced:
		return credit.Cost(int(entry.Size))
	case entry.Data != 0:
		return credit.Cost(wire.KeysSize(wire.MostKeys(entry.Size)))
	}
	return credit.EntryCost
}

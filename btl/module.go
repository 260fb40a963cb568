package btl

import (
	"errors"

	"github.com/bits-and-blooms/bitset"
)

// A Module is one rail of a transport, for one rank. An implementation embeds
// [Base], which supplies every method that a simple module can do without.
//
// Info, Card and Memory work at any time before Close, even before Start. Close
// works without Start, which comes before any other call. Nothing is called after
// Close. The stack gives Send, Reset and RemovePeer only a rank that the module reaches.
type Module interface {
	// Info returns the module's abilities and costs.
	Info() Info
	// Card returns what a peer needs to reach this module, in at most MaxCard
	// bytes. The caller does not change it.
	Card() []byte
	// Start gives the module its sink.
	Start(Sink)

	// AddPeers says which of the peers the module can reach, and remembers
	// those. AddPeers opens no connection. AddPeers may be called many times,
	// with any number of peers, and leaves the earlier ones as they were. If
	// AddPeers says that the module reaches its own rank, that path works too.
	// The module may keep the cards, and must not change or trust them.
	//
	// A frame from a rank or an incarnation that has not been added is not handed
	// up. A frame that was meant for another rank is not handed up. A frame whose
	// sender lacks Config.Key is not handed up.
	AddPeers(peers []Peer) Reach
	// RemovePeer resets the path, forgets the peer, and refuses it from then
	// on. After RemovePeer nothing from the peer is handed up, not even what had
	// already arrived. An event-driven module may still finish a call to
	// Sink.Frame that it had begun. A removed rank may be added again with a later
	// incarnation, whose path starts afresh.
	RemovePeer(rank int)

	// Send offers a frame for a peer that the module reaches, and never
	// blocks. The first Send on a path, or the first after it failed, opens
	// it, also if both ends send at once. The Frame and its Header are the caller's
	// again when Send returns. The result says whose the payload is. When Send
	// returns an error nothing is accepted or lent, and the error is treated as one
	// given to Sink.Fail for this path.
	Send(rank int, f *Frame) (Result, error)
	// Flush sends on their way the frames that were held back for Frame.More, on
	// every path.
	Flush()
	// Reset abandons the path to a peer, as if it had failed, but without a
	// call to Sink.Fail. After Reset every buffer lent on the path is handed back
	// without waiting for the peer, unless the peer is at that moment writing into
	// it. After Reset the next Send opens the path anew. A path that has failed or
	// been reset leaves no goroutine or descriptor behind. A connection on which
	// only the peer sends may stay until the peer's next one replaces it. A failure
	// that came before a Reset may still be reported after it. A connection
	// that a reset had abandoned may arrive late and fail the next, with Sink.Fail.
	Reset(rank int)

	// Poll does a bounded amount of waiting work, and returns even while more keeps
	// coming. Poll returns true if it found work, and false once the module is
	// idle. Poll is called in a tight loop, so it never waits for work.
	Poll() (worked bool)
	// Arm is called before the stack sleeps. If work is waiting, or arrives
	// during the call, Arm returns true, and the stack polls instead. After Arm has
	// returned false, the module calls Sink.Wake once Poll has any work: a frame, a
	// new connection, room, a buffer to hand back or a failure. Only Poll disarms
	// a module, so a Wake is still due after any other call, also for a frame that
	// Send has accepted meanwhile. The stack arms again before it waits for what
	// comes of Full, or of any call but Send.
	Arm() (busy bool)

	// Quiesce says that a checkpoint is being taken, and Resume that it is
	// over. Frames keep moving between Quiesce and Resume, and afterwards.
	Quiesce()
	Resume()

	// Memory returns the module's remote memory, or nil if it has none.
	Memory() Memory
	// Map returns the whole of a peer's region as memory of this process, or an error if
	// the module cannot address it. The stack calls Map only with SharesMemory, for a region
	// that is readable and writable, once the path has been used. Map refuses a key that
	// is stale or was never issued.
	Map(rank int, key Key) (Mapping, error)

	// Dump returns lines for a person who is debugging a job, about what the
	// module holds that other tools cannot show. Dump works in every state of the
	// paths, and changes nothing.
	Dump() []string

	// Close hands back every lent buffer, and releases every goroutine and
	// descriptor, before it returns. It may drop frames that it had accepted.
	// Close returns although a peer is not reading, or a stranger is silent. No
	// call to the sink is made or under way once Close has returned. The stack
	// unblocks a call to Sink.Frame before it calls Close.
	Close() error

	embedsBase()
}

// Base is embedded in every [Module]. Its methods do nothing, and it lets later
// releases add methods without breaking any transport.
type Base struct{}

// Flush does nothing, which suits a module that holds no frame back.
func (Base) Flush() {}

// Reset does nothing, which suits a module with no connections and no loans.
func (Base) Reset(int) {}

// Poll does nothing, which suits an event-driven module.
func (Base) Poll() bool { return false }

// Arm does nothing, which suits an event-driven module.
func (Base) Arm() bool { return false }

// Quiesce does nothing.
func (Base) Quiesce() {}

// Resume does nothing.
func (Base) Resume() {}

// Memory returns nil: no remote memory.
func (Base) Memory() Memory { return nil }

// Map returns errors.ErrUnsupported: the stack then uses Get, Put and frames.
func (Base) Map(int, Key) (Mapping, error) { return nil, errors.ErrUnsupported }

// Dump returns nothing.
func (Base) Dump() []string { return nil }

func (Base) embedsBase() {} //nolint:unused // it is there to be required by Module

// A Peer is a rank as a module first meets it.
type Peer struct {
	Rank        int
	Incarnation uint32
	Node        string
	// Cards holds the card of each module that the peer opened for this
	// transport, in the order of Open. Cards is never empty. A path joins one
	// module at each end, and both ends must choose the same pairs.
	Cards [][]byte
}

// Reach is the answer to [Module.AddPeers]. Its zero value is ready for use.
type Reach struct {
	// Reach.Bits has bit i set if the module reaches peers[i], whatever its rank.
	Bits bitset.BitSet
	// Reach.Reasons holds, under i, why the module does not reach peers[i].
	Reasons map[int]error
	// NotIntact has bit i set if Info.Intact does not hold on the path to peers[i], so
	// that the stack is to use checksums there. The two ends of a path agree on whether it is intact.
	NotIntact bitset.BitSet
}

// Set records that peers[i] is reached if why is nil, and otherwise why not.
func (r *Reach) Set(i int, why error) {
	r.Bits.SetTo(uint(i), why == nil)
	if why == nil {
		delete(r.Reasons, i)
		return
	}
	if r.Reasons == nil {
		r.Reasons = make(map[int]error)
	}
	r.Reasons[i] = why
}

// A Frame is what a module carries. The peer's sink gets the header and the
// payload with the lengths that they were sent with, and the sender's rank. A
// header and a payload may hold any bytes. The other fields are for the sending
// module.
type Frame struct {
	// Header holds from 1 to MaxHeader - Info.HeaderBytes bytes.
	Header []byte
	// Payload holds up to Info.MaxPayload bytes. The module only reads a payload.
	Payload []byte
	// Token names the loan if the module borrows Payload.
	Token Token
	// More says that other frames may follow at once. A frame with More may
	// be held back until Flush, or until a frame without More on its path, and no
	// longer.
	More bool
	// Only the payload of a frame with Bulk may be handed up with Sink.Place
	// instead of Sink.Frame.
	Bulk bool
}

// A Token names a loan. A token may have any value, and several loans may have
// the same one.
type Token uint64

// A Result says what became of a frame offered to [Module.Send].
type Result uint8

const (
	// Copied means that the frame was accepted, and the payload is the
	// caller's again.
	Copied Result = iota
	// Borrowed means that the frame was accepted, and the payload is lent to
	// the module until it calls Sink.Done with the frame's token.
	Borrowed
	// Full means that the frame was not accepted, because the path has no
	// room or is still opening. After Full the module calls Sink.Room or Sink.Fail
	// for that path, unless the path is reset first.
	Full
)

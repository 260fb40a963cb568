package btl

import "github.com/bits-and-blooms/bitset"

// A Module is one rail of a transport, for one rank. Its way to one peer is a
// path. An implementation must embed [Base], which supplies every method that
// a simple module can do without.
//
// Info, Card and Memory may be called at any time before Close. Start comes
// before any other call but Close. Nothing is called after Close.
type Module interface {
	// Info returns the module's abilities and costs.
	Info() Info
	// Card returns what a peer needs to reach this module, in at most MaxCard
	// bytes. The caller does not change it.
	Card() []byte
	// Start gives the module its sink.
	Start(Sink)

	// AddPeers says which of the peers the module can reach, and remembers
	// those. It opens no connection. It may be called many times, and may
	// name this rank itself. A peer is added again only after RemovePeer.
	// The module may keep the cards, and must not change or trust them.
	// Frames from a rank or an incarnation that has not been added must not
	// be handed up. Nor must one meant for another rank, or one whose sender
	// lacks Config.Key.
	AddPeers(peers []Peer) Reach
	// RemovePeer resets the path, forgets the peer, and refuses it from then
	// on. Nothing more from it is handed up. An event-driven module may
	// still finish a call to Sink.Frame that it had begun.
	RemovePeer(rank int)

	// Send offers a frame for a peer that the module reaches, and never
	// blocks. The first Send on a path, or the first after it failed, opens
	// it. f and f.Header are the caller's again when Send returns; the result
	// says whose f.Payload is. With an error nothing is lent, and the error
	// is treated as one given to Sink.Fail for this path.
	Send(rank int, f *Frame) (Result, error)
	// Flush sends on their way the frames that were held back for Frame.More.
	Flush()
	// Reset abandons the path to a peer, as if it had failed, but without a
	// call to Sink.Fail. Every buffer lent on the path is handed back without
	// waiting for the peer, unless the peer is at that moment writing into it,
	// and the next Send opens the path anew.
	Reset(rank int)

	// Poll does a bounded amount of waiting work, and reports whether there
	// was any. It is called in a tight loop, so it must be cheap when idle.
	Poll() (worked bool)
	// Arm is called before the stack sleeps. If work is waiting, or arrives
	// during the call, it returns true, and the stack polls instead.
	// Otherwise the module calls Sink.Wake once there is work, unless Poll is
	// called first. Only Poll disarms it, so that includes work caused by a Send.
	Arm() (busy bool)

	// Quiesce says that a checkpoint is being taken, and Resume that it is
	// over. Frames must keep moving in between.
	Quiesce()
	Resume()

	// Memory returns the module's remote memory, or nil if it has none.
	Memory() Memory

	// Dump returns lines for a person who is debugging a job, about what the
	// module holds that other tools cannot show.
	Dump() []string

	// Close hands back every lent buffer, and releases every goroutine and
	// descriptor, before it returns. It may drop frames that it had accepted.
	// The sink is not called afterwards. Close may wait for a call to the sink
	// that is under way, which the stack unblocks first.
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

// Dump returns nothing.
func (Base) Dump() []string { return nil }

func (Base) embedsBase() {} //nolint:unused // it is there to be required by Module

// A Peer is a rank as a module first meets it.
type Peer struct {
	Rank        int
	Incarnation uint32
	Node        string
	// Cards holds the card of each module that the peer opened for this
	// transport, in the order of Open. It is never empty. A path joins one
	// module at each end, and both ends must choose the same pairs.
	Cards [][]byte
}

// Reach is the answer to [Module.AddPeers]. Its zero value is ready for use.
type Reach struct {
	// Bits has bit i set if the module reaches peers[i].
	Bits bitset.BitSet
	// Reasons holds, under i, why it does not reach peers[i].
	Reasons map[int]error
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

// A Frame is what a module carries. The peer's sink gets Header and Payload
// with the same lengths; the other fields are for the sending module.
type Frame struct {
	// Header holds from 1 to MaxHeader bytes.
	Header []byte
	// Payload holds up to Info.MaxPayload bytes. The module only reads it.
	Payload []byte
	// Token names the loan if the module borrows Payload.
	Token Token
	// More says that other frames may follow at once. The module may hold
	// this one back until Flush, or until a frame without More on this path.
	More bool
	// Bulk says that the receiving module may hand the payload up with
	// Sink.Place instead of Sink.Frame.
	Bulk bool
}

// A Token names a loan. It means nothing to a module, and several loans may
// have the same one.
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
	// room or is still opening. The module will call Sink.Room or Sink.Fail
	// for the path, unless the path is reset first.
	Full
)

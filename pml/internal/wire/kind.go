package wire

import "fmt"

// A Kind says what a frame is for. Each has a type of the same name, unless it has no body.
type Kind uint8

// These kinds are sequenced: each frame is acted on once, and in order.
const (
	KindEager Kind = iota + 1
	KindFirst
	KindNext // the payload is the next fragment of the message that a First began
	KindAnnounce
	KindSpeculative
	KindSynchronous
	KindWithdraw
	KindRetract
	KindAskRoom // the sender wants room for more announcements
	KindRoom
	KindAskCredit // a message waits for credit
	KindCredit    // the answer to that, whose header has all the credit that there is
	KindSupply
	KindRevoke
	KindStray
	KindWake // there is news in memory that the two ranks share

	KindAccept
	KindMissed
	KindDone
	KindRefuse
	KindReserved

	KindAskLease
	KindReturnLease
	KindLease
	KindDenyLease
	KindRecallLease
	KindAccess
	KindReply
	KindOffer
	KindGuard
	KindVacated
	KindLock
	KindLocked
	KindUnlock

	KindOutcome
	KindOutcomesWhole
	KindOutcomesAck
	KindPastOutcome
	KindPastDigest
	KindPastHole
	KindWelcome
	KindReady // the sender, a replacement, has restored its checkpoint
	KindMore  // the sender waits, and no message that has been announced to it will do

	// These are sequenced too, but are only news: no program waits for them to arrive.

	KindDeath
	KindLeavers // the payload is runs of ranks that have closed: see AppendRun
	KindLeave
	KindRelease
	KindGoodbye // the last frame of its sequence

	// These are not sequenced, and may be lost or repeated.

	KindChunk
	KindChunkSum
	KindChunkAck
	KindPiece
	KindPieceAck
	KindStatus
	KindTrial
	KindDismissal

	// Kinds is one more than the last kind.
	Kinds
)

// A Part is the part of the pml that acts on a kind of frame.
type Part uint8

// The parts.
const (
	Matching Part = iota + 1
	Transfer
	RMA
	Replay
	Membership
	Reliable
)

// Unhandled is the fault of a frame whose part has no case for its kind.
const Unhandled = "it sent a kind of frame that this rank has no code for"

var kinds = [256]struct {
	size uint8 // of the header, without checksums
	part Part
	name string
}{
	KindEager:       {EagerSize, Matching, "eager"},
	KindFirst:       {48, Matching, "first"},
	KindNext:        {16, Matching, "next"},
	KindAnnounce:    {48, Matching, "announce"},
	KindSpeculative: {48, Matching, "speculative"},
	KindSynchronous: {48, Matching, "synchronous"},
	KindWithdraw:    {40, Matching, "withdraw"},
	KindRetract:     {24, Matching, "retract"},
	KindAskRoom:     {16, Matching, "ask-room"},
	KindRoom:        {24, Matching, "room"},
	KindAskCredit:   {16, Matching, "ask-credit"},
	KindCredit:      {16, Matching, "credit"},
	KindSupply:      {24, Matching, "supply"},
	KindRevoke:      {24, Matching, "revoke"},
	KindStray:       {24, Matching, "stray"},
	KindWake:        {16, Matching, "wake"},

	KindAccept:   {40, Transfer, "accept"},
	KindMissed:   {24, Transfer, "missed"},
	KindDone:     {24, Transfer, "done"},
	KindRefuse:   {24, Transfer, "refuse"},
	KindReserved: {24, Transfer, "reserved"},
	KindChunk:    {48, Transfer, "chunk"},
	KindChunkSum: {48, Transfer, "chunk-sum"},
	KindChunkAck: {48, Transfer, "chunk-ack"},

	KindAskLease:    {32, RMA, "ask-lease"},
	KindReturnLease: {32, RMA, "return-lease"},
	KindLease:       {48, RMA, "lease"},
	KindDenyLease:   {40, RMA, "deny-lease"},
	KindRecallLease: {40, RMA, "recall-lease"},
	KindAccess:      {48, RMA, "access"},
	KindReply:       {24, RMA, "reply"},
	KindOffer:       {24, RMA, "offer"},
	KindGuard:       {24, RMA, "guard"},
	KindVacated:     {32, RMA, "vacated"},
	KindLock:        {48, RMA, "lock"},
	KindLocked:      {48, RMA, "locked"},
	KindUnlock:      {48, RMA, "unlock"},

	KindOutcome:       {48, Replay, "outcome"},
	KindOutcomesWhole: {32, Replay, "outcomes-whole"},
	KindOutcomesAck:   {24, Replay, "outcomes-ack"},
	KindPastOutcome:   {40, Replay, "past-outcome"},
	KindPastDigest:    {40, Replay, "past-digest"},
	KindPastHole:      {40, Replay, "past-hole"},
	KindWelcome:       {48, Replay, "welcome"},
	KindReady:         {16, Replay, "ready"},
	KindMore:          {16, Replay, "more"},

	KindDeath:     {32, Membership, "death"},
	KindLeavers:   {16, Membership, "leavers"},
	KindLeave:     {32, Membership, "leave"},
	KindRelease:   {24, Membership, "release"},
	KindGoodbye:   {16, Membership, "goodbye"},
	KindTrial:     {24, Membership, "trial"},
	KindDismissal: {32, Membership, "dismissal"},

	KindPieceAck: {32, Reliable, "piece-ack"},
	KindPiece:    {32, Reliable, "piece"},
	KindStatus:   {48, Reliable, "status"},
}

// Size returns the length of the kind's header without checksums, or 0 if there is no such kind.
func (k Kind) Size() int { return int(kinds[k].size) }

// Part returns the part that acts on the kind.
func (k Kind) Part() Part { return kinds[k].part }

// Sequenced reports whether frames of the kind have sequence numbers.
func (k Kind) Sequenced() bool { return k <= KindGoodbye }

// IsNews reports whether a rank may close before a frame of the kind is acknowledged.
func (k Kind) IsNews() bool { return k >= KindDeath && k <= KindGoodbye }

// String returns the kind's name.
func (k Kind) String() string {
	if kinds[k].name == "" {
		return fmt.Sprintf("Kind(%d)", uint8(k))
	}
	return kinds[k].name
}

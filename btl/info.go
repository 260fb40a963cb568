package btl

import (
	"errors"
	"fmt"
	"time"
)

// Delivery is what a module promises for a frame that it has accepted. None of
// them promises order.
type Delivery uint8

const (
	// BestEffort frames may be lost, repeated and reordered, but one that is sent
	// again and again arrives in the end.
	BestEffort Delivery = iota
	// Sound frames arrive, once, unless the module at one end or the other
	// reports that the path failed, or the path stays silent for good.
	Sound
	// Durable frames arrive, once, even after the path has failed or been reset,
	// unless a process dies or closes the module.
	Durable
)

// String returns the name of the promise.
func (d Delivery) String() string {
	switch d {
	case BestEffort:
		return "best effort"
	case Sound:
		return "sound"
	case Durable:
		return "durable"
	}
	return fmt.Sprintf("Delivery(%d)", uint8(d))
}

// Limits on frames and cards, for every module.
const (
	// MaxHeader is the longest frame header. No header is empty.
	MaxHeader = 64
	// SpareHeader is the most that Info.HeaderBytes may be.
	SpareHeader = 8
	// MinPayloadLimit is the least that Info.MaxPayload may be, other than 0.
	MinPayloadLimit = 128
	// MaxPayloadLimit is the most.
	MaxPayloadLimit = 4 << 20
	// MaxCard is the longest address card.
	MaxCard = 1024
)

// The priorities of the transports that come with Railyard, for placing
// another among them.
const (
	PriorityNetwork = 100 // tcp
	PriorityNode    = 300 // shm
	PriorityProcess = 500 // self
)

// Info holds a module's abilities and costs. A module's Info never changes, and
// passes [Info.Validate]. The zero value of each field is the weakest promise or
// a sensible default.
type Info struct {
	// Rail is a name, such as "eth0", that no other module of the transport has.
	// It may be empty if there is only one.
	Rail string
	// Priority orders the rails that reach a peer. Those with the highest
	// are active, and the others stand by.
	Priority int
	// Latency and Bandwidth, in bytes a second, are estimates. Small frames
	// take the active rail with the least latency. Bandwidth is only the
	// first guess at a speed that the stack goes on to measure.
	Latency   time.Duration
	Bandwidth int64

	// Delivery is the promise made for an accepted frame.
	Delivery Delivery
	// Intact promises that what arrives is exactly what was sent, so that no
	// checksum is needed. TCP's own checksum is too weak for this promise.
	// Without Intact the link may change a frame, but the module never does.
	// Whatever bytes a link delivers, the module does not panic, and works again
	// after Reset.
	Intact bool
	// Confidential promises that nobody outside the job can read a frame.
	Confidential bool
	// SharesMemory says that a peer can read or write this rank's memory
	// without its help. A module with SharesMemory reports a peer's death with
	// ScopePeer, because such a peer is never given up for silence.
	SharesMemory bool
	// Revocable promises that a region may be deregistered while a peer is in the middle of
	// a Get: that then fails, or has only bytes from before. A send that has offered its
	// buffer can then end with its context, though the peer never answers.
	Revocable bool
	// Polled says that the module works inside Poll. A module without Polled is
	// event-driven, and works although Poll and Arm are never called.
	Polled bool

	// HeaderBytes is how many bytes of each header the module takes for itself,
	// with those of any module that it wraps. It is 0 for an ordinary transport.
	// A module carries headers of up to MaxHeader - HeaderBytes bytes, and is given
	// none longer.
	HeaderBytes int
	// MaxPayload is the longest payload of a frame, which may have the longest
	// header besides. MaxPayload is 0 only for a module that offers Memory.
	MaxPayload int
	// EagerLimit is the longest message to send as one frame. The default is
	// MaxPayload, up to 64 KiB.
	EagerLimit int
	// PipelineLimit is the longest message to send, in several frames,
	// without first asking the receiver. The default is 64 KiB.
	PipelineLimit int
	// ChunkSize is the best payload for bulk data. The default is MaxPayload.
	ChunkSize int

	// Notes are lines for `railyard info`, such as why a fast path is off.
	Notes []string
}

// Validate reports limits and promises that cannot be true.
func (i *Info) Validate() error {
	switch {
	case i.Delivery > Durable:
		return fmt.Errorf("unknown delivery promise %d", i.Delivery)
	case i.Latency < 0 || i.Bandwidth < 0:
		return errors.New("negative latency or bandwidth")
	case i.HeaderBytes < 0 || i.HeaderBytes > SpareHeader:
		return fmt.Errorf("HeaderBytes is %d, but must be from 0 to %d", i.HeaderBytes, SpareHeader)
	case i.MaxPayload != 0 && (i.MaxPayload < MinPayloadLimit || i.MaxPayload > MaxPayloadLimit):
		return fmt.Errorf("MaxPayload is %d, but must be from %d to %d, or 0 for a module without frames",
			i.MaxPayload, MinPayloadLimit, MaxPayloadLimit)
	case i.EagerLimit < 0 || i.EagerLimit > i.MaxPayload:
		return fmt.Errorf("EagerLimit is %d, but must be from 0 to MaxPayload (%d)", i.EagerLimit, i.MaxPayload)
	case i.ChunkSize < 0 || i.ChunkSize > i.MaxPayload:
		return fmt.Errorf("ChunkSize is %d, but must be from 0 to MaxPayload (%d)", i.ChunkSize, i.MaxPayload)
	case i.PipelineLimit < 0 || i.PipelineLimit > MaxPayloadLimit:
		return fmt.Errorf("PipelineLimit is %d, but must be from 0 to %d", i.PipelineLimit, MaxPayloadLimit)
	}
	return nil
}

package wire

import "slices"

// Three kinds of frame have a number whose field is too narrow for its largest values, since
// the header must leave btl.SpareHeader bytes free. Such a value is spilled: the field has all
// its bits set, and the value takes the last eight bytes of the payload. The sender of these
// kinds passes the payload through Spill, and the receiver passes it through Unspill.

// The least values that are spilled.
const (
	spilledAnnounceSize = 1<<32 - 1
	spilledAccessSize   = 1<<20 - 1
	spilledAckBase      = 1<<32 - 1
)

// SpillSize is what a spilled value adds to a payload.
const SpillSize = 8

// Spill returns the payload to send with the frame. It is a copy if the size has to be added.
func (m Announce) Spill(payload []byte) []byte { return spill(payload, m.Size, spilledAnnounceSize) }

// Unspill completes a decoded frame, and returns the payload that was given to Spill. It
// reports false if the payload cannot have come from there.
func (m *Announce) Unspill(payload []byte) ([]byte, bool) {
	return unspill(payload, &m.Size, spilledAnnounceSize)
}

// Spill is like [Announce.Spill]. Only an access in bulk is long enough to need it.
func (m Access) Spill(payload []byte) []byte { return spill(payload, m.Size, spilledAccessSize) }

// Unspill is like [Announce.Unspill].
func (m *Access) Unspill(payload []byte) ([]byte, bool) {
	return unspill(payload, &m.Size, spilledAccessSize)
}

// Spill is like [Announce.Spill], for Base.
func (m ChunkAck) Spill(payload []byte) []byte { return spill(payload, m.Base, spilledAckBase) }

// Unspill is like [Announce.Unspill].
func (m *ChunkAck) Unspill(payload []byte) ([]byte, bool) {
	return unspill(payload, &m.Base, spilledAckBase)
}

func spill(payload []byte, value, least uint64) []byte {
	if value < least {
		return payload
	}
	return le.AppendUint64(slices.Clip(payload), value)
}

func unspill(payload []byte, value *uint64, least uint64) (rest []byte, ok bool) {
	if *value < least {
		return payload, true
	}
	end := len(payload) - SpillSize
	if end < 0 {
		return nil, false
	}
	*value = le.Uint64(payload[end:])
	return payload[:end], *value >= least
}

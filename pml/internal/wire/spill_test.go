package wire

import (
	"bytes"
	"testing"
)

// A spiller sends a value in one of the narrow fields. Its payload can be changed on the way.
type spiller func(value uint64, payload []byte, change func([]byte) []byte) (got uint64, rest []byte, ok bool)

var spillers = map[Kind]spiller{
	KindAnnounce: func(value uint64, payload []byte, change func([]byte) []byte) (uint64, []byte, bool) {
		sent := Announce{Size: value}
		got := DecodeAnnounce(header(sent.Encode()))
		rest, ok := got.Unspill(change(sent.Spill(payload)))
		return got.Size, rest, ok
	},
	KindAccess: func(value uint64, payload []byte, change func([]byte) []byte) (uint64, []byte, bool) {
		sent := Access{Size: value}
		got := DecodeAccess(header(sent.Encode()))
		rest, ok := got.Unspill(change(sent.Spill(payload)))
		return got.Size, rest, ok && got.Verb == 0 && got.Operator == 0
	},
	KindChunkAck: func(value uint64, payload []byte, change func([]byte) []byte) (uint64, []byte, bool) {
		sent := ChunkAck{Base: value}
		got := DecodeChunkAck(header(sent.Encode()))
		rest, ok := got.Unspill(change(sent.Spill(payload)))
		return got.Base, rest, ok
	},
}

func TestANarrowFieldCarriesEveryValueAndLeavesThePayloadAlone(t *testing.T) {
	for k, send := range spillers {
		for shift := range 65 {
			for below := range uint64(3) {
				value, memory := uint64(1)<<shift-below, []byte("payload and more")
				got, rest, ok := send(value, memory[:7], bytes.Clone)
				if !ok || got != value || string(rest) != "payload" || string(memory) != "payload and more" {
					t.Fatalf("%v: %d comes back as %d, %q, %v, and the sender's memory holds %q", k, value, got, rest, ok, memory)
				}
			}
		}
	}
}

func TestASpilledValueThatIsMissingOrSmallIsRefused(t *testing.T) {
	for k, send := range spillers {
		for _, payload := range [][]byte{nil, bytes.Repeat([]byte{0xff}, SpillSize-1), le.AppendUint64(nil, 5)} {
			if got, _, ok := send(1<<40, nil, func([]byte) []byte { return payload }); ok {
				t.Errorf("%v: the payload %x passes for %d", k, payload, got)
			}
		}
	}
}

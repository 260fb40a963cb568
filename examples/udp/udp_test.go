package udp

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

// FuzzUnpack signs its input too, to get past the tag as a faulty peer would.
func FuzzUnpack(f *testing.F) {
	m := &module{cfg: new(btl.Config), outbox: make(chan datagram, 1), peers: map[int]peer{0: {}}}
	if _, err := m.Send(0, &btl.Frame{Header: []byte("header"), Payload: []byte("payload")}); err != nil {
		f.Fatal(err)
	}
	f.Add((<-m.outbox).bytes)
	f.Add(make([]byte, prefixSize))
	mac := hmac.New(sha256.New, m.cfg.Key[:])
	f.Fuzz(func(t *testing.T, b []byte) {
		signed := append(bytes.Clone(b), tag(mac, b)...)
		if from, header, payload, err := m.unpack(mac, signed); err == nil {
			if from != 0 || len(header) == 0 || len(header) > btl.MaxHeader || len(payload) > maxPayload {
				t.Errorf("accepted from rank %d: %d bytes of header and %d of payload", from, len(header), len(payload))
			}
		}
		signed[0] ^= 1
		if _, _, _, err := m.unpack(mac, signed); err == nil {
			t.Error("accepted a datagram that was changed after it was signed")
		}
	})
}

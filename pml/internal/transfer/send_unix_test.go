//go:build unix

package transfer_test

import (
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestAnAnnouncementOfOver4GiBHasItsSizeAndItsOffer(t *testing.T) {
	const size = 5 << 30
	buf, err := syscall.Mmap(-1, 0, size, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Skip("there is not enough address space:", err)
	}
	defer syscall.Munmap(buf) //nolint:errcheck // it is only address space
	p := newPair(t, withMemory(conntest.Trusted()))
	p.sender.transfers.NewSend(p.sender.newOp(buf), buf).Announce(wire.Envelope{}, false)
	f := p.Only(wire.KindAnnounce)
	m := wire.DecodeAnnounce(f.Header)
	offer, ok := m.Unspill(f.Payload)
	if !ok || m.Size != size || len(offer) != wire.KeysSize(1) {
		t.Errorf("%d bytes are announced, with an offer of %d; whole: %v", m.Size, len(offer), ok)
	}
}

package wire

import (
	"errors"
	"fmt"
	"net/netip"
)

const (
	version = 2
	// maxText bounds each text on a card. Longer ones are cut, alike at every rank.
	maxText = 160
	// maxAddress is the length of the longest address of an endpoint.
	maxAddress = 256
)

// A Card describes one rail of a rank. It is signed, so that no address reaches
// a provider, which would trust it, unless a rank of the job published it.
type Card struct {
	// Host identifies the machine and its network namespace.
	Host              string
	Provider, Network string
	Format            uint32
	// IP is valid if Address holds one.
	IP      netip.Addr
	Address []byte
	// Seals is the rail's table of seals, and Salt is in the check of its keys. Both are zero
	// unless its regions can be read directly.
	Seals Remote
	Salt  uint64
}

// cardHead is the length of the version and the numbers.
const cardHead = 29

var errCard = errors.New("it is damaged, or was not made with the job's key")

// SealCard encodes a card.
func (k *Key) SealCard(c Card) []byte {
	b := le.AppendUint32([]byte{version}, c.Format)
	b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, c.Seals.Address), c.Seals.Key), c.Salt)
	for _, text := range []string{c.Host, c.Provider, c.Network, string(c.IP.AsSlice())} {
		text = text[:min(len(text), maxText)]
		b = append(append(b, byte(len(text))), text...)
	}
	b = append(b, c.Address...)
	return append(b, k.sign(signsCard, b)...)
}

// UnsealCard checks and decodes a card. Its Address is part of sealed.
func (k *Key) UnsealCard(sealed []byte) (Card, error) {
	b, err := k.verify(signsCard, sealed)
	if err != nil {
		return Card{}, errCard
	}
	return decodeCard(b)
}

func decodeCard(b []byte) (Card, error) {
	if len(b) < cardHead {
		return Card{}, errCard
	}
	if b[0] != version {
		return Card{}, fmt.Errorf("it is of version %d, and this rank's of version %d", b[0], version)
	}
	c := Card{Format: le.Uint32(b[1:]), Seals: Remote{le.Uint64(b[5:]), le.Uint64(b[13:])}, Salt: le.Uint64(b[21:])}
	b = b[cardHead:]
	var ip string
	for _, text := range []*string{&c.Host, &c.Provider, &c.Network, &ip} {
		if len(b) == 0 || int(b[0]) > min(maxText, len(b)-1) {
			return Card{}, errCard
		}
		*text, b = string(b[1:1+b[0]]), b[1+b[0]:]
	}
	if len(b) == 0 || len(b) > maxAddress {
		return Card{}, errCard
	}
	c.IP, _ = netip.AddrFromSlice([]byte(ip))
	c.Address = b
	return c, nil
}

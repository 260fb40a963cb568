package pairing

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
)

// The limits on a rail's endpoints.
const (
	// MaxOwn is the most addresses of its own that a rail has.
	MaxOwn = 8
	// MaxAdvertised is the most that it advertises besides.
	MaxAdvertised = 4
)

const (
	cardVersion  = 1
	maxEndpoints = MaxOwn + MaxAdvertised
	// advertisedBits stands for the length of an advertised address's prefix.
	advertisedBits = 0xff
)

// A card says where one rail listens. Encoded, it is a version byte, the host,
// and from 1 to maxEndpoints times: the port (little-endian), the length of the
// subnet's prefix in bits, the length of the address in bytes, and the address.
type card struct {
	host      [16]byte
	endpoints []Endpoint
}

// An Endpoint is an address and a port at which a rail listens.
type Endpoint struct {
	// Prefix is the address, with the length of its subnet's prefix.
	Prefix netip.Prefix
	Port   uint16
	// Advertised marks an address that is not the host's own but leads to it, as that
	// of a NAT does. The length of its prefix is ignored.
	Advertised bool
}

func advertisedAt(addr netip.Addr, port uint16) Endpoint {
	return Endpoint{netip.PrefixFrom(addr, addr.BitLen()), port, true}
}

func (e Endpoint) addr() netip.Addr { return e.Prefix.Addr() }

// String returns the address and the port, as they are dialled.
func (e Endpoint) String() string { return e.addrPort().String() }

func (e Endpoint) addrPort() netip.AddrPort { return netip.AddrPortFrom(e.addr(), e.Port) }

// unicast reports whether an address names one interface, wherever it is dialled
// from. A link-local IPv6 address does not, without a zone.
func unicast(p netip.Prefix) bool {
	a := p.Addr()
	return p.IsValid() && !a.Is4In6() && (a.IsGlobalUnicast() || a.IsLoopback() || (a.Is4() && a.IsLinkLocalUnicast()))
}

func (c card) encode() []byte {
	b := append([]byte{cardVersion}, c.host[:]...)
	for _, e := range c.endpoints {
		addr, bits := e.addr().AsSlice(), e.Prefix.Bits()
		if e.Advertised {
			bits = advertisedBits
		}
		b = binary.LittleEndian.AppendUint16(b, e.Port)
		b = append(append(b, byte(bits), byte(len(addr))), addr...)
	}
	return b
}

var errShortCard = errors.New("it is cut short")

func decodeCard(b []byte) (card, error) {
	var c card
	if len(b) > 0 && b[0] != cardVersion {
		return card{}, fmt.Errorf("it has version %d, where ours is %d", b[0], cardVersion)
	}
	if len(b) <= 1+len(c.host) {
		return card{}, errShortCard
	}
	b = b[1+copy(c.host[:], b[1:]):]
	for len(b) > 0 {
		if len(c.endpoints) == maxEndpoints {
			return card{}, fmt.Errorf("it has more than %d addresses", maxEndpoints)
		}
		if len(b) < 4 || len(b) < 4+int(b[3]) {
			return card{}, errShortCard
		}
		end := 4 + int(b[3])
		addr, _ := netip.AddrFromSlice(b[4:end])
		e := Endpoint{Prefix: netip.PrefixFrom(addr, int(b[2])), Port: binary.LittleEndian.Uint16(b)}
		if b[2] == advertisedBits {
			e = advertisedAt(addr, e.Port)
		}
		if !unicast(e.Prefix) || e.Port == 0 {
			return card{}, fmt.Errorf("%v/%d, port %d, cannot be dialled", addr, b[2], e.Port)
		}
		c.endpoints = append(c.endpoints, e)
		b = b[end:]
	}
	return c, nil
}

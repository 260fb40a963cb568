package fabric

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An Offer is an endpoint that a provider is willing to open.
type Offer struct {
	// Provider names the provider and any layered on it, as in "verbs;ofi_rxm".
	Provider string
	// Network names what the domain is attached to, and Domain the NIC.
	Network, Domain string
	// Format tells apart kinds of address that cannot reach each other.
	Format uint32
	// IP is where the endpoint would listen, if its address is an IP address.
	IP netip.Addr
	// InjectLimit and MessageLimit are the longest inject, and the longest
	// message or RMA operation.
	InjectLimit, MessageLimit int
	// ReceiveLimit is how many receives may be posted, and TransmitLimit how many other operations.
	ReceiveLimit, TransmitLimit int
	// Mode is what the provider requires of registration.
	Mode Mode

	library *Library
	info    *fiInfo
}

// Core returns the provider that moves the bytes, as in "verbs".
func (o *Offer) Core() string {
	core, _, _ := strings.Cut(o.Provider, ";")
	return strings.ToLower(core)
}

// Version returns the library's version.
func (o *Offer) Version() Version { return o.library.version }

// Offers lists the reliable datagram endpoints with ordered messages and RMA,
// the best first, of one provider or, given "", of all that FI_PROVIDER allows.
// They can be opened until release is called.
func (l *Library) Offers(provider string) (offers []Offer, release func(), err error) {
	if strings.ContainsRune(provider, 0) {
		return nil, func() {}, nil
	}
	offers, release, err = l.ask(provider, 0)
	if !slices.ContainsFunc(offers, func(o Offer) bool { return o.InjectLimit < wantedInject }) {
		return offers, release, err
	}
	// Some providers inject more if they are asked to, and others then decline.
	better, releaseBetter, err := l.ask(provider, wantedInject)
	if err != nil {
		return offers, release, nil
	}
	for i, o := range offers {
		same := func(b Offer) bool {
			return b.Provider == o.Provider && b.Domain == o.Domain && b.IP == o.IP && b.Format == o.Format
		}
		if j := slices.IndexFunc(better, same); j >= 0 && o.InjectLimit < wantedInject {
			offers[i] = better[j]
		}
	}
	releaseFirst := release
	return offers, func() { releaseFirst(); releaseBetter() }, nil
}

// wantedInject is enough for the headers of a frame, and a short payload.
const wantedInject = 128

func (l *Library) ask(provider string, inject uintptr) (offers []Offer, release func(), err error) {
	hints := fetch[fiInfo](l.dupinfo, 0)
	if hints == nil {
		return nil, nil, errNoMemory
	}
	defer call(l.freeinfo, at(hints))
	hints.caps = fiMsg | fiRMA | fiSend | fiRecv | fiRead | fiWrite | fiRemoteRead | fiRemoteWrite
	hints.mode = fiContext | fiContext2
	hints.epAttr.kind, hints.txAttr.injectSize = fiEPRDM, inject
	hints.txAttr.msgOrder, hints.rxAttr.msgOrder = fiOrderSAS, fiOrderSAS
	hints.txAttr.opFlags, hints.rxAttr.opFlags = fiCompletion, fiCompletion // opx reports nothing that is not asked for
	d := hints.domainAttr
	d.threading, d.dataProgress, d.resourceMgmt, d.mrMode = fiThreadDomain, fiProgressManual, fiRMEnabled, everyMode
	if provider != "" {
		hints.fabricAttr.provName = fetch[byte](l.strdup, uintptr(unsafe.Pointer(cString(provider)))) // fi_freeinfo frees it
	}

	var list *fiInfo
	keepSignals(func() { // the first call starts the providers
		err = l.check("fi_getinfo", call(l.getinfo, uintptr(min(l.version, wanted)), 0, 0, 0, at(hints), uintptr(unsafe.Pointer(&list))))
	})
	if err != nil && CodeOf(err) != unix.ENODATA {
		return nil, nil, err
	}
	for info := list; info != nil; info = info.next {
		offers = append(offers, l.describe(info))
	}
	return offers, func() { call(l.freeinfo, at(list)) }, nil
}

func (l *Library) describe(info *fiInfo) Offer {
	const plenty = 1 << 30 // providers say SIZE_MAX for no limit
	o := Offer{
		Provider:      goString(info.fabricAttr.provName),
		Network:       goString(info.fabricAttr.name),
		Domain:        goString(info.domainAttr.name),
		Format:        info.addrFormat,
		InjectLimit:   int(min(info.txAttr.injectSize, plenty)),
		MessageLimit:  int(min(info.epAttr.maxMsgSize, plenty)),
		ReceiveLimit:  int(min(info.rxAttr.size, plenty)),
		TransmitLimit: int(min(info.txAttr.size, plenty)),
		Mode:          info.domainAttr.mrMode,
		library:       l,
		info:          info,
	}
	if o.IsIP() && info.srcAddr != nil {
		o.IP = addressOf(unsafe.Slice(info.srcAddr, info.srcAddrlen))
	}
	return o
}

// IsIP reports whether the endpoint would listen on an IP address, even one that
// the provider has not stated.
func (o *Offer) IsIP() bool { return o.Format >= fiSockaddr && o.Format <= fiSockaddrIn6 }

func addressOf(sockaddr []byte) netip.Addr {
	switch {
	case len(sockaddr) >= unix.SizeofSockaddrInet4 && binary.NativeEndian.Uint16(sockaddr) == unix.AF_INET:
		return netip.AddrFrom4([4]byte(sockaddr[4:]))
	case len(sockaddr) >= unix.SizeofSockaddrInet6 && binary.NativeEndian.Uint16(sockaddr) == unix.AF_INET6:
		return netip.AddrFrom16([16]byte(sockaddr[8:]))
	}
	return netip.Addr{}
}

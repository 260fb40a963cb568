package fabric

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"strings"
	"unsafe"
)

// A Mode is a provider's mr_mode: what it requires of registration.
type Mode uint32

// The requirements. The last five ask nothing more of this package: memory is
// mapped and stays so while it is registered, and it has no counters, device
// memory or collectives.
const (
	Local          Mode = 1 << 2 // local buffers must be registered too
	RawKeys        Mode = 1 << 3 // keys are exported and mapped
	VirtualAddress Mode = 1 << 4 // peers give an address, not an offset
	ProviderKeys   Mode = 1 << 6 // the provider picks the keys
	PerEndpoint    Mode = 1 << 9 // regions are bound to the endpoint
	Allocated      Mode = 1 << 5
	mmuNotify      Mode = 1 << 7
	rmaEvent       Mode = 1 << 8
	deviceMemory   Mode = 1 << 10
	collective     Mode = 1 << 11

	everyMode = Local | RawKeys | VirtualAddress | ProviderKeys | PerEndpoint | Allocated | mmuNotify | rmaEvent | deviceMemory | collective
)

// String lists the requirements as libfabric names them.
func (m Mode) String() string {
	var names []string
	for i, name := range strings.Fields("LOCAL RAW VIRT_ADDR ALLOCATED PROV_KEY MMU_NOTIFY RMA_EVENT ENDPOINT HMEM COLLECTIVE") {
		if m&(Local<<i) != 0 {
			names = append(names, name)
		}
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, "|")
}

// SuitsRMA reports whether a registration's key is a plain number, and whether any endpoint of
// the domain can use it.
func (m Mode) SuitsRMA() bool { return m&(RawKeys|PerEndpoint) == 0 }

// Access says what a registration is for.
type Access uint64

// The kinds of access, which may be combined.
const (
	ForMessages Access = fiSend | fiRecv
	ReadInto    Access = fiRead
	WriteFrom   Access = fiWrite
	PeersRead   Access = fiRemoteRead
	PeersWrite  Access = fiRemoteWrite
)

// A Registration is memory that the provider knows. It does not keep that memory alive.
type Registration struct {
	endpoint *Endpoint
	mr       *fidMR
	start    uintptr
}

// Register registers buf, which is not empty. Where the provider leaves the key
// to us, it is random.
func (e *Endpoint) Register(buf []byte, access Access) (*Registration, error) {
	r := &Registration{endpoint: e, start: at(&buf[0])}
	var err error
	for range 8 { // short keys may collide
		err = e.library.check("fi_mr_reg", call(e.domain.mr.reg, at(e.domain), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)),
			uintptr(access), 0, uintptr(e.newKey()), 0, uintptr(unsafe.Pointer(&r.mr)), 0))
		if CodeOf(err) != NoKey {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	if err := r.enable(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (e *Endpoint) newKey() uint64 {
	if e.mode&ProviderKeys != 0 {
		return 0
	}
	var key [8]byte
	rand.Read(key[:min(e.keySize, 8)])
	return binary.LittleEndian.Uint64(key[:])
}

func (r *Registration) enable() error {
	e := r.endpoint
	if e.mode&PerEndpoint == 0 {
		return nil
	}
	if err := e.library.check("fi_mr_bind", call(r.mr.fid.ops.bind, at(r.mr), at(e.ep), 0)); err != nil {
		return err
	}
	return e.library.check("fi_mr_enable", call(r.mr.fid.ops.control, at(r.mr), fiEnable, 0))
}

// Descriptor returns what a Buffer inside the registration carries.
func (r *Registration) Descriptor() uintptr { return r.mr.memDesc }

// Remote returns the address and the key by which a peer reaches the first byte.
func (r *Registration) Remote() (address, key uint64) {
	if r.endpoint.mode&VirtualAddress != 0 {
		address = uint64(r.start)
	}
	return address, r.mr.key
}

// Close ends the registration.
func (r *Registration) Close() error {
	return r.endpoint.library.check("fi_close", call(r.mr.fid.ops.close, at(r.mr)))
}

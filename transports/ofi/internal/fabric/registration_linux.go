package fabric

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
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

// Access says what a registration is for.
type Access uint64

// The kinds of access, which may be combined.
const (
	ForOperations Access = fiSend | fiRecv | fiRead | fiWrite
	PeersRead     Access = fiRemoteRead
	PeersWrite    Access = fiRemoteWrite
)

// maxRawKey is the length of the longest key.
const maxRawKey = 248

// A Registration is memory that the provider knows. It keeps it pinned.
type Registration struct {
	endpoint *Endpoint
	mr       *fidMR
	pinner   runtime.Pinner
	handle   []byte
}

// Register registers buf, which is not empty. Where the provider leaves the key
// to us, it is random.
func (e *Endpoint) Register(buf []byte, access Access) (*Registration, error) {
	r := &Registration{endpoint: e}
	r.pinner.Pin(&buf[0])
	var err error
	for range 8 { // short keys may collide
		err = e.library.check("fi_mr_reg", call(e.domain.mr.reg, at(e.domain), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)),
			uintptr(access), 0, uintptr(e.newKey()), 0, uintptr(unsafe.Pointer(&r.mr)), 0))
		if CodeOf(err) != NoKey {
			break
		}
	}
	if err != nil {
		r.pinner.Unpin()
		return nil, err
	}
	if err = r.enable(); err == nil && access&(PeersRead|PeersWrite) != 0 {
		err = r.export(at(&buf[0]))
	}
	if err != nil {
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

// export makes the handle: what a peer adds to its offsets, and then the key.
func (r *Registration) export(start uintptr) error {
	e := r.endpoint
	var base uint64
	if e.mode&VirtualAddress != 0 {
		base = uint64(start)
	}
	key := binary.LittleEndian.AppendUint64(nil, r.mr.key)
	if e.mode&RawKeys != 0 {
		key = make([]byte, maxRawKey)
		size := uintptr(len(key))
		attr := fiMRRawAttr{baseAddr: &base, rawKey: &key[0], keySize: &size}
		if err := e.library.check("fi_mr_raw_attr", call(r.mr.fid.ops.control, at(r.mr), fiGetRawMR, uintptr(unsafe.Pointer(&attr)))); err != nil {
			return err
		}
		key = key[:min(size, maxRawKey)]
	}
	r.handle = append(binary.LittleEndian.AppendUint64(nil, base), key...)
	return nil
}

// Descriptor returns what a Buffer inside the registration carries.
func (r *Registration) Descriptor() uintptr { return r.mr.memDesc }

// Handle returns what a peer gives to Import.
func (r *Registration) Handle() []byte { return r.handle }

// Close ends the registration. If the provider will not, the memory stays pinned
// and Close may be tried again.
func (r *Registration) Close() error {
	err := r.endpoint.library.check("fi_close", call(r.mr.fid.ops.close, at(r.mr)))
	if err == nil {
		r.pinner.Unpin()
	}
	return err
}

// A Remote is a peer's registration, ready for Read and Write.
type Remote struct{ base, key uint64 }

// Import takes a peer's handle. The result must be given to Release.
func (e *Endpoint) Import(handle []byte) (Remote, error) {
	raw := e.mode&RawKeys != 0
	if n := len(handle) - 8; n < 1 || n > maxRawKey || !raw && n != 8 {
		return Remote{}, fmt.Errorf("a handle of %d bytes is not one of this provider's", len(handle))
	}
	base, key := binary.LittleEndian.Uint64(handle), handle[8:]
	if !raw {
		return Remote{base, binary.LittleEndian.Uint64(key)}, nil
	}
	var mapped uint64
	attr := fiMRMapRaw{baseAddr: base, rawKey: &key[0], keySize: uintptr(len(key)), key: &mapped}
	err := e.library.check("fi_mr_map_raw", call(e.domain.fid.ops.control, at(e.domain), fiMapRawMR, uintptr(unsafe.Pointer(&attr))))
	return Remote{base, mapped}, err
}

// Release gives up what Import returned.
func (e *Endpoint) Release(r Remote) {
	if e.mode&RawKeys != 0 {
		key := r.key
		call(e.domain.fid.ops.control, at(e.domain), fiUnmapKey, uintptr(unsafe.Pointer(&key)))
	}
}

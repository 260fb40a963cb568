package fabric

import (
	"unsafe"

	"github.com/ebitengine/purego"
)

// A Buffer is the local side of a message. It lies outside the Go heap, and
// is the provider's until the operation completes.
type Buffer struct {
	// Context is the address of ContextSize bytes for the provider's use. It
	// names the operation in its Completion.
	Context uintptr
	Bytes   []byte
	// Descriptor is that of the registration which covers Bytes, if any.
	Descriptor uintptr
}

func (b *Buffer) start() uintptr { return at(unsafe.SliceData(b.Bytes)) }

// invoke calls fn with the first n of e.args.
func (e *Endpoint) invoke(fn uintptr, n int) int {
	r, _, _ := purego.SyscallN(fn, e.args[:n]...)
	return int(int32(r))
}

// Inject sends a short message, which is copied, and has no completion.
func (e *Endpoint) Inject(to Address, b *Buffer) error {
	e.args = [...]uintptr{at(e.ep), b.start(), uintptr(len(b.Bytes)), uintptr(to), 7: 0}
	return e.library.check("fi_inject", e.invoke(e.ep.msg.inject, 4))
}

// Send starts sending a message.
func (e *Endpoint) Send(to Address, b *Buffer) error {
	e.args = [...]uintptr{at(e.ep), b.start(), uintptr(len(b.Bytes)), b.Descriptor, uintptr(to), b.Context, 7: 0}
	return e.library.check("fi_send", e.invoke(e.ep.msg.send, 6))
}

// Receive posts a buffer for a message from anyone. Buffers are filled in the
// order of posting, but may complete in another.
func (e *Endpoint) Receive(b *Buffer) error {
	const anyone = ^uintptr(0)
	e.args = [...]uintptr{at(e.ep), b.start(), uintptr(len(b.Bytes)), b.Descriptor, anyone, b.Context, 7: 0}
	return e.library.check("fi_recv", e.invoke(e.ep.msg.recv, 6))
}

// A Part is a range that an operation moves: a local buffer, and its place in a peer's registration.
type Part struct {
	Bytes []byte
	// Descriptor is that of the registration which covers Bytes.
	Descriptor   uintptr
	Address, Key uint64
}

// maxParts is the most parts of one operation. Not every provider takes more than one.
const maxParts = 2

type rmaArgs struct {
	message     fiMsgRMA
	local       [maxParts]iovec
	descriptors [maxParts]uintptr
	remote      [maxParts]fiRMAIov
}

// Read starts filling the parts from a peer's memory. context is as in a Buffer.
func (e *Endpoint) Read(from Address, context uintptr, parts []Part) error {
	e.setRMA(from, context, parts, fiCompletion)
	return e.library.check("fi_readmsg", e.invoke(e.ep.rma.readmsg, 3))
}

// Write starts copying the parts to a peer's memory. It completes only when the bytes are there.
func (e *Endpoint) Write(to Address, context uintptr, parts []Part) error {
	e.setRMA(to, context, parts, fiCompletion|fiDeliveryComplete)
	return e.library.check("fi_writemsg", e.invoke(e.ep.rma.writemsg, 3))
}

func (e *Endpoint) setRMA(peer Address, context uintptr, parts []Part, flags uintptr) {
	a, n := &e.rma, uintptr(len(parts))
	for i, p := range parts {
		a.local[i], a.descriptors[i] = iovec{at(unsafe.SliceData(p.Bytes)), uintptr(len(p.Bytes))}, p.Descriptor
		a.remote[i] = fiRMAIov{addr: p.Address, len: uint64(len(p.Bytes)), key: p.Key}
	}
	a.message = fiMsgRMA{
		msgIov: &a.local[0], desc: &a.descriptors[0], iovCount: n,
		addr: peer, rmaIov: &a.remote[0], rmaIovCount: n, context: context,
	}
	e.args = [...]uintptr{at(e.ep), at(&a.message), flags, 7: 0}
}

package fabric

import (
	"unsafe"

	"github.com/ebitengine/purego"
)

// A Buffer is the local side of an operation. It lies outside the Go heap, and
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

// Read starts filling b from an offset in a peer's region.
func (e *Endpoint) Read(from Address, b *Buffer, r Remote, offset int64) error {
	e.args = [...]uintptr{
		at(e.ep), b.start(), uintptr(len(b.Bytes)), b.Descriptor,
		uintptr(from), uintptr(r.base) + uintptr(offset), uintptr(r.key), b.Context,
	}
	return e.library.check("fi_read", e.invoke(e.ep.rma.read, 8))
}

type writeArgs struct {
	message    fiMsgRMA
	local      iovec
	descriptor uintptr
	remote     fiRMAIov
}

// Write starts copying b to an offset in a peer's region. It completes only
// when the bytes are there.
func (e *Endpoint) Write(to Address, b *Buffer, r Remote, offset int64) error {
	w := &e.write
	w.local, w.descriptor = iovec{b.start(), uintptr(len(b.Bytes))}, b.Descriptor
	w.remote = fiRMAIov{addr: r.base + uint64(offset), len: uint64(len(b.Bytes)), key: r.key}
	w.message = fiMsgRMA{
		msgIov: &w.local, desc: &w.descriptor, iovCount: 1,
		addr: to, rmaIov: &w.remote, rmaIovCount: 1, context: b.Context,
	}
	e.args = [...]uintptr{at(e.ep), at(&w.message), fiCompletion | fiDeliveryComplete, 7: 0}
	return e.library.check("fi_writemsg", e.invoke(e.ep.rma.writemsg, 3))
}

//nolint:unused // a field that is never read still holds the others in place
package fabric

// This file repeats the parts of libfabric's headers that the package uses. A
// field is named as in C, in camel case. A structure that the library allocates
// stops at the last field in use.

// Capabilities, flags and modes.
const (
	fiMsg              = 1 << 1
	fiRMA              = 1 << 2
	fiRead             = 1 << 8
	fiWrite            = 1 << 9
	fiRecv             = 1 << 10
	fiSend             = 1 << 11
	fiRemoteRead       = 1 << 12
	fiRemoteWrite      = 1 << 13
	fiCompletion       = 1 << 24
	fiDeliveryComplete = 1 << 28
	fiContext2         = 1 << 52
	fiContext          = 1 << 59
	fiOrderSAS         = 1 << 8
)

// Members of enumerations.
const (
	fiEPRDM          = 3
	fiSockaddr       = 1
	fiSockaddrIn6    = 3
	fiAddrStr        = 9
	fiThreadDomain   = 3
	fiProgressManual = 2
	fiRMEnabled      = 2
	fiWaitNone       = 0
	fiWaitFD         = 3
	fiCQFormatMsg    = 2
	fiGetwait        = 5
	fiEnable         = 6
	fiOptEndpoint    = 0
)

// Options of the efa provider, from 1.18.
const (
	fiOptEFAEmulatedRead  = -0xefa<<16 + 1
	fiOptEFAEmulatedWrite = -0xefa<<16 + 2
)

// ContextSize is the size of fi_context2: the scratch space that each operation
// lends to the provider.
const ContextSize = 64

type fiInfo struct {
	next        *fiInfo
	caps        uint64
	mode        uint64
	addrFormat  uint32
	srcAddrlen  uintptr
	destAddrlen uintptr
	srcAddr     *byte
	destAddr    *byte
	handle      uintptr
	txAttr      *fiTxAttr
	rxAttr      *fiRxAttr
	epAttr      *fiEPAttr
	domainAttr  *fiDomainAttr
	fabricAttr  *fiFabricAttr
}

type fiTxAttr struct {
	caps, mode, opFlags, msgOrder, compOrder uint64
	injectSize, size                         uintptr
}

type fiRxAttr struct {
	caps, mode, opFlags, msgOrder, compOrder uint64
	totalBufferedRecv, size                  uintptr
}

type fiEPAttr struct {
	kind, protocol, protocolVersion uint32
	maxMsgSize                      uintptr
}

type fiDomainAttr struct {
	domain                                   uintptr
	name                                     *byte
	threading, controlProgress, dataProgress uint32
	resourceMgmt, avType                     uint32
	mrMode                                   Mode
	mrKeySize                                uintptr
}

type fiFabricAttr struct {
	fabric   uintptr
	name     *byte
	provName *byte
}

// A fid begins every object. The object's own tables of operations follow it.
type fid struct {
	fclass, context uintptr
	ops             *fiOps
}

type fiOps struct{ size, close, bind, control uintptr }

type fidFabric struct {
	fid fid
	ops *fiOpsFabric
}

type fiOpsFabric struct{ size, domain, passiveEP, eqOpen, waitOpen, trywait uintptr }

type fidDomain struct {
	fid fid
	ops *fiOpsDomain
	mr  *fiOpsMR
}

type fiOpsDomain struct{ size, avOpen, cqOpen, endpoint uintptr }

type fiOpsMR struct{ size, reg uintptr }

type fidAV struct {
	fid fid
	ops *fiOpsAV
}

type fiOpsAV struct{ size, insert, insertsvc, insertsym, remove uintptr }

type fidCQ struct {
	fid fid
	ops *fiOpsCQ
}

type fiOpsCQ struct{ size, read, readfrom, readerr, sread, sreadfrom, signal, strerror uintptr }

type fidEQ struct {
	fid fid
	ops *fiOpsEQ
}

type fiOpsEQ struct{ size, read, readerr uintptr }

type fidEP struct {
	fid fid
	ops *fiOpsEP
	cm  *fiOpsCM
	msg *fiOpsMsg
	rma *fiOpsRMA
}

type fiOpsEP struct{ size, cancel, getopt uintptr }

type fiOpsCM struct{ size, setname, getname uintptr }

type fiOpsMsg struct{ size, recv, recvv, recvmsg, send, sendv, sendmsg, inject uintptr }

type fiOpsRMA struct{ size, read, readv, readmsg, write, writev, writemsg uintptr }

type fidMR struct {
	fid     fid
	memDesc uintptr
	key     uint64
}

// The rest are allocated by Go, and so are whole.

type fiAVAttr struct {
	kind, rxCtxBits                 uint32
	count, epPerNode, name, mapAddr uintptr
	flags                           uint64
}

type fiCQAttr struct {
	size                                       uintptr
	flags                                      uint64
	format, waitObj, signalingVector, waitCond uint32
	waitSet                                    uintptr
}

type fiCQMsgEntry struct {
	opContext uintptr
	flags     uint64
	len       uintptr
}

type fiCQErrEntry struct {
	opContext            uintptr
	flags                uint64
	len, buf             uintptr
	data, tag            uint64
	olen                 uintptr
	err, provErrno       int32
	errData, errDataSize uintptr
	_                    [4]uint64 // later versions append fields
}

type iovec struct{ iovBase, iovLen uintptr }

type fiRMAIov struct{ addr, len, key uint64 }

type fiMsgRMA struct {
	msgIov      *iovec
	desc        *uintptr
	iovCount    uintptr
	addr        Address
	rmaIov      *fiRMAIov
	rmaIovCount uintptr
	context     uintptr
	data        uint64
}

type fiEQAttr struct {
	size                     uintptr
	flags                    uint64
	waitObj, signalingVector uint32
	waitSet                  uintptr
}

type fiEQErrEntry struct {
	fid, context         uintptr
	data                 uint64
	err, provErrno       int32
	errData, errDataSize uintptr
}

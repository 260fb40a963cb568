package fabric

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// MaxName is the length of the longest name of an endpoint.
const MaxName = 256

// An Endpoint is a reliable datagram endpoint, with a fabric, a domain, an
// address vector and a completion queue that are all its own. Calls to it, and
// to its registrations, must not overlap.
type Endpoint struct {
	library *Library
	fabric  *fidFabric
	domain  *fidDomain
	av      *fidAV
	cq      *fidCQ
	ep      *fidEP
	opened  []*fid // in order

	mode    Mode
	keySize uintptr
	textual bool // names are strings
	name    []byte
	waitFD  int
	segment *segment // for the shm provider

	// What C reads and writes during a call lives here, so that no call allocates.
	args      [8]uintptr
	entries   [batch]fiCQMsgEntry
	completed [batch]Completion
	failed    fiCQErrEntry
	write     writeArgs
}

// An Address stands for a peer's endpoint.
type Address uint64

// Open opens an endpoint for up to the given number of peers and of operations
// in progress.
func (o *Offer) Open(peers, operations int) (*Endpoint, error) {
	o.info.domainAttr.mrMode = o.Mode
	e := &Endpoint{
		library: o.library, waitFD: -1,
		mode: o.Mode, keySize: o.info.domainAttr.mrKeySize, textual: o.Format == fiAddrStr,
	}
	var err error
	keepSignals(func() {
		if err = e.open(o, peers, operations); err != nil {
			err = errors.Join(err, e.closeObjects(nil))
		}
	})
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Endpoint) open(o *Offer, peers, operations int) error {
	l, info := e.library, o.info
	if err := l.check("fi_fabric", call(l.fabric, at(info.fabricAttr), uintptr(unsafe.Pointer(&e.fabric)), 0)); err != nil {
		return err
	}
	e.opened = append(e.opened, &e.fabric.fid)
	if err := l.check("fi_domain", call(e.fabric.ops.domain, at(e.fabric), at(info), at(&e.domain), 0)); err != nil {
		return err
	}
	e.opened = append(e.opened, &e.domain.fid)
	attr := fiAVAttr{kind: info.domainAttr.avType, count: uintptr(peers)}
	if err := l.check("fi_av_open", call(e.domain.ops.avOpen, at(e.domain), uintptr(unsafe.Pointer(&attr)), at(&e.av), 0)); err != nil {
		return err
	}
	e.opened = append(e.opened, &e.av.fid)
	if err := e.openQueue(operations); err != nil {
		return err
	}
	e.opened = append(e.opened, &e.cq.fid)
	if err := l.check("fi_endpoint", call(e.domain.ops.endpoint, at(e.domain), at(info), at(&e.ep), 0)); err != nil {
		return err
	}
	e.opened = append(e.opened, &e.ep.fid)
	if o.Core() == "shm" {
		return e.enableSegment()
	}
	return e.enable()
}

func (e *Endpoint) enable() error {
	l := e.library
	if err := l.check("fi_ep_bind", call(e.ep.fid.ops.bind, at(e.ep), at(e.av), 0)); err != nil {
		return err
	}
	if err := l.check("fi_ep_bind", call(e.ep.fid.ops.bind, at(e.ep), at(e.cq), fiSend|fiRecv)); err != nil {
		return err
	}
	if err := l.check("fi_enable", call(e.ep.fid.ops.control, at(e.ep), fiEnable, 0)); err != nil {
		return err
	}
	name, size := make([]byte, MaxName), uintptr(MaxName)
	err := l.check("fi_getname", call(e.ep.cm.getname, at(e.ep), uintptr(unsafe.Pointer(&name[0])), uintptr(unsafe.Pointer(&size))))
	e.name = name[:min(size, MaxName)]
	return err
}

// Name returns what a peer gives to Insert.
func (e *Endpoint) Name() []byte { return e.name }

// Insert makes a peer's endpoint known. It sends nothing over a network.
func (e *Endpoint) Insert(name []byte) (Address, error) {
	if len(name) == 0 || len(name) > MaxName || !e.textual && len(name) != len(e.name) {
		return 0, fmt.Errorf("an address of %d bytes is not one of this provider's", len(name))
	}
	if e.segment != nil {
		return e.insertSegment(name)
	}
	return e.insert(name)
}

func (e *Endpoint) insert(name []byte) (Address, error) {
	var (
		padded  [MaxName + 1]byte // the provider decides how much it reads
		address Address
	)
	copy(padded[:], name)
	n := call(e.av.ops.insert, at(e.av), uintptr(unsafe.Pointer(&padded)), 1, uintptr(unsafe.Pointer(&address)), 0, 0)
	if n == 0 {
		return 0, errors.New("fi_av_insert: the provider refused the address")
	}
	return address, e.library.check("fi_av_insert", n)
}

// Close closes the endpoint, which ends its operations without completions. It
// calls release once the provider has let go of their memory, and release must
// close every registration that remains.
func (e *Endpoint) Close(release func()) error {
	setup.Lock()
	defer setup.Unlock()
	if e.segment != nil {
		return e.closeSegment(release)
	}
	return e.closeObjects(release)
}

func (e *Endpoint) closeObjects(release func()) error {
	var errs []error
	for _, object := range slices.Backward(e.opened) {
		errs = append(errs, e.library.check("fi_close", call(object.ops.close, at(object))))
		// The endpoint goes first. If it would not, its memory is still in use.
		if release != nil && errs[0] == nil {
			release()
		}
		release = nil
	}
	e.opened = nil
	return errors.Join(errs...)
}

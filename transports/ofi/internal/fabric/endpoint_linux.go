package fabric

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// MaxName is the length of the longest name of an endpoint.
const MaxName = 256

// An Endpoint is a reliable datagram endpoint, with an address vector and a completion queue
// that are its own. Calls to it, to its registrations and to its initiator must not overlap.
type Endpoint struct {
	library *Library
	info    *fiInfo // a copy, which Close frees
	options Options
	fabric  *fidFabric
	domain  *fidDomain
	av      *fidAV
	cq      *fidCQ
	eq      *fidEQ // nil without Options.Events
	ep      *fidEP
	opened  []*fid // by this endpoint, in order

	mode    Mode
	keySize uintptr
	textual bool // names are strings
	name    []byte
	waitFD  int
	segment *segment // for the shm provider
	yielder yielder

	// What C reads and writes during a call lives here, so that no call allocates.
	args      [8]uintptr
	entries   [batch]fiCQMsgEntry
	completed [batch]Completion
	failed    fiCQErrEntry
	rma       rmaArgs
}

// An Address stands for a peer's endpoint.
type Address uint64

// Options say what an endpoint is for.
type Options struct {
	// Peers and Operations are the most that it has, and has in progress.
	Peers, Operations int
	// Sleeps asks for a descriptor to sleep on.
	Sleeps bool
	// Events gives the provider a queue for errors that belong to no operation.
	Events bool
}

// Open opens an endpoint, in a fabric and a domain of its own.
func (o *Offer) Open(options Options) (*Endpoint, error) {
	e := &Endpoint{
		library: o.library, options: options,
		mode: o.Mode, keySize: o.info.domainAttr.mrKeySize, textual: o.Format == fiAddrStr,
	}
	return e.openWith(o.info, func() error {
		if err := e.openDomain(); err != nil {
			return err
		}
		if err := e.open(); err != nil {
			return err
		}
		if o.Core() == "shm" {
			return e.enableSegment()
		}
		return e.enable()
	})
}

// OpenInitiator opens another endpoint in the domain, for Read and Write. It takes e's
// registrations, and must be closed before e.
func (e *Endpoint) OpenInitiator() (*Endpoint, error) {
	i := &Endpoint{library: e.library, options: e.options, fabric: e.fabric, domain: e.domain, mode: e.mode, textual: e.textual}
	i.options.Sleeps = false
	return i.openWith(e.info, func() error {
		if err := i.open(); err != nil {
			return err
		}
		return i.enable()
	})
}

// openWith runs the steps that open an endpoint, and undoes them if one fails.
func (e *Endpoint) openWith(info *fiInfo, steps func() error) (_ *Endpoint, err error) {
	e.waitFD = -1
	e.info = fetch[fiInfo](e.library.dupinfo, at(info))
	if e.info == nil {
		return nil, errNoMemory
	}
	keepSignals(func() {
		if err = steps(); err != nil {
			err = errors.Join(err, e.closeObjects(nil))
		}
	})
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Endpoint) openDomain() error {
	l := e.library
	if err := l.check("fi_fabric", call(l.fabric, at(e.info.fabricAttr), at(&e.fabric), 0)); err != nil {
		return err
	}
	e.opened = append(e.opened, &e.fabric.fid)
	if err := l.check("fi_domain", call(e.fabric.ops.domain, at(e.fabric), at(e.info), at(&e.domain), 0)); err != nil {
		return err
	}
	e.opened = append(e.opened, &e.domain.fid)
	return nil
}

func (e *Endpoint) open() error {
	l := e.library
	attr := fiAVAttr{kind: e.info.domainAttr.avType, count: uintptr(e.options.Peers)}
	if err := l.check("fi_av_open", call(e.domain.ops.avOpen, at(e.domain), uintptr(unsafe.Pointer(&attr)), at(&e.av), 0)); err != nil {
		return err
	}
	e.opened = append(e.opened, &e.av.fid)
	if err := e.openQueues(); err != nil {
		return err
	}
	if err := l.check("fi_endpoint", call(e.domain.ops.endpoint, at(e.domain), at(e.info), at(&e.ep), 0)); err != nil {
		return err
	}
	e.opened = append(e.opened, &e.ep.fid)
	return nil
}

func (e *Endpoint) enable() error {
	l := e.library
	if err := l.check("fi_ep_bind", call(e.ep.fid.ops.bind, at(e.ep), at(e.av), 0)); err != nil {
		return err
	}
	if err := l.check("fi_ep_bind", call(e.ep.fid.ops.bind, at(e.ep), at(e.cq), fiSend|fiRecv)); err != nil {
		return err
	}
	if e.eq != nil {
		if err := l.check("fi_ep_bind", call(e.ep.fid.ops.bind, at(e.ep), at(e.eq), 0)); err != nil {
			return err
		}
	}
	if err := l.check("fi_enable", call(e.ep.fid.ops.control, at(e.ep), fiEnable, 0)); err != nil {
		return err
	}
	name, size := make([]byte, MaxName), uintptr(MaxName)
	err := l.check("fi_getname", call(e.ep.cm.getname, at(e.ep), uintptr(unsafe.Pointer(&name[0])), uintptr(unsafe.Pointer(&size))))
	e.name = name[:min(size, MaxName)]
	return err
}

// Emulates reports whether the efa provider reads, and writes, in software. It does unless it says otherwise.
func (e *Endpoint) Emulates() (reads, writes bool) {
	ask := func(option int) bool {
		emulated, size := true, uintptr(1)
		return call(e.ep.ops.getopt, at(e.ep), fiOptEndpoint, uintptr(option), uintptr(unsafe.Pointer(&emulated)), uintptr(unsafe.Pointer(&size))) != 0 || emulated
	}
	return ask(fiOptEFAEmulatedRead), ask(fiOptEFAEmulatedWrite)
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
	call(e.library.freeinfo, at(e.info))
	return errors.Join(errs...)
}

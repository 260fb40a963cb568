package contract

import (
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// A Subject is the transport under test. See conformance.Harness.
type Subject struct {
	New      func() btl.Transport
	Settings map[string]string
	Break    func(m btl.Module, peer int) error
	Tap      func(m btl.Module) []byte
	// LibraryListens excuses the module from counting noise on its sockets.
	LibraryListens bool
	// Isolated says that nothing else is running in this process, so every
	// socket that appears in it is the transport's.
	Isolated bool
	// Timeout is the time that a case is given.
	Timeout time.Duration
	// Seed chooses the explorer's first script.
	Seed uint64
}

// A Span says which peers a rail reaches.
type Span uint8

// The spans, of which a rail gets the first that fits.
const (
	SameNode   Span = iota // other ranks of its node
	OtherNodes             // ranks of other nodes
	OwnRank                // its own rank
	Nobody
)

// A Rail is what the cases need to know of a module to suit themselves to it.
type Rail struct {
	Info   btl.Info
	Memory bool
	Span   Span
}

// ErrUnavailable marks the error of a transport that cannot work here.
var ErrUnavailable = errors.New("the transport cannot work here")

// Survey opens the transport, and describes its rails.
func Survey(t *check.T, s Subject) (rails []Rail, err error) {
	t.Scope(func() {
		r := (&bench{subject: s}).newRig(t)
		if bad := btl.Validate(r.transport); bad != nil {
			err = errors.New(r.cite(rule.Declaration, bad.Error()))
			return
		}
		rails, err = r.survey()
	})
	if t.Failed() {
		t.Fatalf("the survey failed")
	}
	return rails, err
}

func (r *rig) survey() ([]Rail, error) {
	a, err := r.tryOpen(r.config(0))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	a.start()
	far := r.config(2)
	far.Node = "b"
	reaches := a.addPeers(r.open(r.config(1)).peer(), r.open(far).peer(), a.peer())

	rails := make([]Rail, len(a.modules))
	for i, m := range a.modules {
		rail := Rail{Info: m.Info(), Memory: m.Memory() != nil}
		if err := rail.Info.Validate(); err != nil {
			return nil, errors.New(r.cite(rule.Info, fmt.Sprintf("rail %q declares the impossible: %v", rail.Info.Rail, err)))
		}
		for rail.Span < Nobody && !reaches[i].Bits.Test(uint(rail.Span)) {
			rail.Span++
		}
		rails[i] = rail
	}
	return rails, nil
}

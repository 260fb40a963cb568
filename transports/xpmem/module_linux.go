package xpmem

import (
	"errors"
	"fmt"
	"sync"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/xpmem/internal/driver"
)

// A module is its own btl.Memory. Its only goroutines are the watchers, one for
// each peer in another process, which sleep until that process exits.
type module struct {
	btl.Base
	queue    []transfer // those longer than a piece, the oldest first
	armed    bool
	bereaved atomic.Bool // a watcher has news

	cfg      *btl.Config
	sink     btl.Sink
	device   driver.Device
	card     card
	regions  *regions
	cache    *cache
	peers    map[int]*peer
	watchers sync.WaitGroup

	closed bool
}

func (m *module) Info() btl.Info {
	return btl.Info{
		Priority:     priority,
		Bandwidth:    10 << 30,
		Intact:       true,
		Confidential: true,
		SharesMemory: true,
		Revocable:    true,
		Polled:       true,
		Notes:        []string{fmt.Sprintf("driver %s passed the self-test: long messages are copied once", m.device.Version())},
	}
}

func (m *module) Card() []byte        { return m.card.encode() }
func (m *module) Start(sink btl.Sink) { m.sink = sink }
func (m *module) Memory() btl.Memory  { return m }

func (m *module) Send(int, *btl.Frame) (btl.Result, error) {
	return btl.Full, operationError(errors.New("xpmem carries no frames"))
}

func (m *module) Reset(rank int) { m.abandon(m.peers[rank], errors.New("the path was reset")) }

func (m *module) busy() bool { return len(m.queue) > 0 || m.bereaved.Load() }

func (m *module) Poll() bool {
	m.armed = false
	if !m.busy() {
		return false
	}
	if m.bereaved.Load() {
		m.reportDeaths()
	}
	m.copyPieces()
	return true
}

func (m *module) Arm() bool {
	m.armed = true
	return m.busy()
}

func (m *module) Register(buf []byte, access btl.Access) (btl.Key, error) {
	k, err := m.regions.add(buf, access)
	return k.encode(), operationError(err)
}

func (m *module) Deregister(key btl.Key) {
	if err := m.regions.remove(parseKey(key)); err != nil {
		m.cfg.Logger.Warn("cannot withdraw a region", "reason", err)
	}
}

func (m *module) Alloc(int) ([]byte, error) { return nil, errors.ErrUnsupported }
func (m *module) Free([]byte) error         { return errors.ErrUnsupported }

// Dump gives the owner's address of each attachment, because a debugger cannot
// read attached memory and has to look there.
func (m *module) Dump() (lines []string) {
	for a := range m.cache.all() {
		what := "a region"
		if a.span == a.owner.tableSpan() {
			what = "the table"
		}
		lines = append(lines, fmt.Sprintf("attached %s of rank %d (pid %d): %d bytes at %#x there, %#x here",
			what, a.owner.rank, a.owner.card.Pid, a.size, a.start, a.Address()))
	}
	return lines
}

func (m *module) Close() error {
	if m.closed {
		return nil
	}
	m.closed = true
	for rank := range m.peers {
		m.RemovePeer(rank)
	}
	m.watchers.Wait()
	return m.regions.close()
}

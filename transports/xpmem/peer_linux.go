package xpmem

import (
	"errors"
	"fmt"
	"os"

	"go.uber.org/atomic"
	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl"
)

// A peer is a rank whose memory this one can attach.
type peer struct {
	rank    int
	card    card
	process *os.File // nil if it is this one
	exited  atomic.Bool
}

func (p *peer) tableSpan() span {
	pages := pagesOf(p.card.Table, tableSize)
	return span{p, pages, p.card.Segment, pages.start}
}

func (p *peer) regionSpan(e entry) span {
	pages := pagesOf(e.address, e.size)
	if e.segment != 0 {
		return span{p, pages, e.segment, 0}
	}
	return span{p, pages, p.card.Segment, pages.start}
}

func (m *module) tableOf(p *peer) (tableView, error) {
	s := p.tableSpan()
	a, err := m.cache.attach(s)
	return tableView{a, p.card.Table - s.start}, err
}

func (m *module) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	for i := range peers {
		reach.Set(i, m.add(&peers[i]))
	}
	return reach
}

func (m *module) add(offered *btl.Peer) error {
	switch {
	case offered.Rank == m.cfg.Rank:
		return errors.New("it is this rank")
	case offered.Node != m.cfg.Node:
		return errors.New("on another node")
	}
	c, err := m.card.neighbour(offered.Cards[0])
	if err != nil {
		return err
	}
	p := &peer{rank: offered.Rank, card: c}
	if c.Pid != m.card.Pid {
		if p.process, err = openProcess(int(c.Pid)); err != nil {
			return fmt.Errorf("cannot watch its process: %w", err)
		}
	}
	// Coming second, the probe also shows that the pid had not been used again.
	if err := m.probe(p, c.seal(m.cfg.Key, p.rank, offered.Incarnation)); err != nil {
		m.release(p)
		return err
	}
	m.peers[p.rank] = p
	if p.process != nil {
		m.watchers.Go(func() { m.watch(p) })
	}
	return nil
}

// probe reads the head of a peer's table, and keeps nothing attached.
func (m *module) probe(p *peer, want uint64) error {
	defer m.cache.drop(p.tableSpan())
	var got uint64
	table, err := m.tableOf(p)
	if err == nil {
		got, err = table.seal()
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot attach its memory: %w", err)
	case got != want:
		return errors.New("its card leads to another rank or another job")
	}
	return nil
}

func (m *module) RemovePeer(rank int) {
	if p := m.peers[rank]; p != nil {
		m.abandon(p, errors.New("the peer was removed"))
		m.release(p)
		delete(m.peers, rank)
	}
}

func (m *module) release(p *peer) {
	m.cache.forget(p)
	if p.process != nil {
		p.process.Close()
	}
}

// openProcess returns a file that becomes readable when a process has exited.
func openProcess(pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil { // so that Go's poller takes it
		unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	return os.NewFile(uintptr(fd), "pidfd"), nil
}

// watch waits until the peer's process has exited, or its file is closed.
func (m *module) watch(p *peer) {
	conn, err := p.process.SyscallConn()
	if err == nil && conn.Read(hasExited) == nil {
		p.exited.Store(true)
		m.bereaved.Store(true)
		m.sink.Wake()
	}
}

func hasExited(process uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// reportDeaths gives the stack the proof that the watchers have found.
func (m *module) reportDeaths() {
	m.bereaved.Store(false)
	for _, p := range m.peers {
		if p.exited.Swap(false) {
			err := &btl.Error{Scope: btl.ScopePeer, Err: fmt.Errorf("process %d has exited", p.card.Pid)}
			m.abandon(p, err)
			m.cache.forget(p)
			m.sink.Fail(p.rank, err)
		}
	}
}

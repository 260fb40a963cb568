package core

import (
	"context"
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// A partitioned is the activity of one end of a partitioned message.
type partitioned struct {
	mpi   *mpi.Partitioned
	sends bool
	with  envelope
	err   error

	buffer            Buffer
	addr              abi.Addr
	t                 *Datatype
	partitions, count int // count is that of one partition

	mu sync.Mutex
	// unpacked has, for a receive whose buffer is a copy, the partitions that the program has been
	// given. It may have changed them since.
	unpacked []bool
}

// PsendInit is MPI_Psend_init.
func (l *Library) PsendInit(addr abi.Addr, partitions, count int, t *Datatype, dest, tag int, c *Comm, form Form) error {
	return l.partitionedInit(&partitioned{sends: true, addr: addr, t: t, partitions: partitions, count: count}, dest, tag, c, form)
}

// PrecvInit is MPI_Precv_init.
func (l *Library) PrecvInit(addr abi.Addr, partitions, count int, t *Datatype, source, tag int, c *Comm, form Form) error {
	return l.partitionedInit(&partitioned{addr: addr, t: t, partitions: partitions, count: count}, source, tag, c, form)
}

func (l *Library) partitionedInit(p *partitioned, peer, tag int, c *Comm, form Form) (err error) {
	p.with, err = c.envelopeTo(peer, tag) // neither end has wildcards
	switch {
	case err != nil:
		return err
	case p.partitions < 0 || p.partitions > mpi.MaxPartitions:
		return fault.New(abi.ERR_ARG, "the number of partitions is %d, and must be from 0 to %d", p.partitions, mpi.MaxPartitions)
	case p.count < 0 || p.partitions > 0 && p.count*p.partitions/p.partitions != p.count:
		return fault.New(abi.ERR_COUNT, "%d partitions cannot have %d elements each", p.partitions, p.count)
	}
	p.buffer, err = messageBuffer(p.addr, p.partitions*p.count, p.t, p.with)
	if err != nil {
		return err
	}
	r, err := l.newRequest(c)
	if err != nil {
		p.buffer.Release()
		return err
	}
	open := mpi.PsendInit[byte]
	if !p.sends {
		open = mpi.PrecvInit[byte]
	}
	if !p.sends && p.buffer.Copied() {
		p.unpacked = make([]bool, p.partitions)
	}
	p.mpi = open(c.mpi, p.buffer.Bytes, max(p.partitions, 1), p.with.peer, p.with.tag)
	r.activity = p
	return l.launch(r, form)
}

func (p *partitioned) start() (mpi.Request, error) {
	err := p.mpi.Start()
	if err != nil {
		return mpi.Request{}, err
	}
	p.mu.Lock()
	clear(p.unpacked)
	p.mu.Unlock()
	if p.sends && p.partitions == 0 {
		err = p.mpi.Ready(0)
	}
	return p.mpi.Request(), err
}

func (p *partitioned) finish(mpi.Status, error) {
	p.err = p.mpi.Wait(context.Background())
	for i := 0; p.err == nil && i < len(p.unpacked); i++ {
		p.unpack(i)
	}
}

func (p *partitioned) report(status *abi.Status) error {
	switch {
	case p.sends || p.err != nil:
		describeNothing(status)
	case p.with.peer == mpi.ProcNull:
		describe(status, mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag})
	default:
		describe(status, mpi.Status{Source: p.with.peer, Tag: p.with.tag, Count: len(p.buffer.Bytes)})
	}
	return p.err
}

func (*partitioned) cancel(*Request) error {
	return fault.New(abi.ERR_REQUEST, "a partitioned request cannot be cancelled")
}

func (*partitioned) abandon(_ *Library, r *Request) error {
	return r.raise(fault.New(abi.ERR_REQUEST, "a partitioned request cannot be freed while it is active: wait for it"))
}

func (p *partitioned) free() error {
	p.buffer.Release()
	return p.mpi.Free()
}

// place returns the packed bytes of a partition, and its address in the program's memory.
func (p *partitioned) place(i int) ([]byte, abi.Addr) {
	size := len(p.buffer.Bytes) / p.partitions
	return p.buffer.Bytes[i*size : (i+1)*size], p.addr.Add(i * p.count * p.t.Extent())
}

// unpack gives the program a partition that has arrived, unless it has that already.
func (p *partitioned) unpack(i int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unpacked != nil && !p.unpacked[i] {
		packed, addr := p.place(i)
		p.t.Unpack(packed, addr, p.count)
		p.unpacked[i] = true
	}
}

func (p *partitioned) check(i int) error {
	if i < 0 || i >= p.partitions {
		return fault.New(abi.ERR_ARG, "partition %d is not from 0 to %d", i, p.partitions-1)
	}
	return nil
}

func (l *Library) lookupPartitioned(h abi.Request, sends bool) (*Request, *partitioned, error) {
	r, err := l.lookupRequest(h)
	if err != nil {
		return nil, nil, err
	}
	p, ok := r.activity.(*partitioned)
	switch {
	case sends && (!ok || !p.sends || r.state == inactive):
		return nil, nil, r.raise(fault.New(abi.ERR_REQUEST, "the request is not from MPI_Psend_init, or has not been started"))
	case !sends && (!ok || p.sends):
		return nil, nil, r.raise(fault.New(abi.ERR_REQUEST, "the request is not from MPI_Precv_init"))
	}
	return r, p, nil
}

// Pready is MPI_Pready.
func (l *Library) Pready(partition int, h abi.Request) error {
	return l.PreadyRange(partition, partition, h)
}

// PreadyRange is MPI_Pready_range.
func (l *Library) PreadyRange(low, high int, h abi.Request) error {
	if high < low {
		return fault.New(abi.ERR_ARG, "the range from partition %d to %d is backwards", low, high)
	}
	return l.markReady(h, high-low+1, func(i int) int { return low + i })
}

// PreadyList is MPI_Pready_list.
func (l *Library) PreadyList(length int, partitions abi.Ints, h abi.Request) error {
	if err := partitions.Check(length); err != nil {
		return err
	}
	return l.markReady(h, length, func(i int) int { return partitions.At(i).Get() })
}

// markReady marks n partitions as ready, or none if one of them does not exist.
func (l *Library) markReady(h abi.Request, n int, partition func(int) int) error {
	r, p, err := l.lookupPartitioned(h, true)
	if err != nil {
		return err
	}
	for i := range n {
		if err := p.check(partition(i)); err != nil {
			return r.raise(err)
		}
	}
	for i := range n {
		if p.buffer.Copied() {
			packed, addr := p.place(partition(i))
			p.t.Pack(packed, addr, p.count)
		}
		if err := p.mpi.Ready(partition(i)); err != nil {
			return r.raise(err)
		}
	}
	return nil
}

// Parrived is MPI_Parrived.
func (l *Library) Parrived(h abi.Request, partition int, flag abi.Int) error {
	if h == abi.REQUEST_NULL {
		flag.SetBool(true)
		return nil
	}
	r, p, err := l.lookupPartitioned(h, false)
	if err != nil {
		return err
	}
	if err := p.check(partition); err != nil {
		return r.raise(err)
	}
	started := r.state != inactive
	arrived, err := p.mpi.Arrived(partition)
	if arrived && started {
		p.unpack(partition)
	}
	flag.SetBool(arrived)
	return r.raise(err)
}

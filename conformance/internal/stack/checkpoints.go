package stack

import (
	"errors"
	"os"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

func checkpointCases() []Case {
	return []Case{
		{"checkpoint", "A checkpoint holds each message in flight once and in order, and disturbs none.", peers | ends, savesInFlight},
		{"checkpoint-link-cut", "A checkpoint is taken although a link is cut under its messages.", peers | twoRails | ends, savesAcrossCut},
	}
}

func savesInFlight(p *player) { p.checkpoint(func() {}) }

func savesAcrossCut(p *player) {
	p.checkpoint(func() {
		if p.role == sender {
			p.job.link.cut.Store(true)
		}
	})
}

// checkpoint saves with messages of every size on their way round the ranks, half
// of them to posted receives. It takes them as usual, and then from the checkpoint.
func (p *player) checkpoint(beforeSave func()) {
	var dir string
	var err error
	if p.role == 0 {
		dir, err = os.MkdirTemp("", "railyard-checkpoint-")
		p.must(err)
		defer os.RemoveAll(dir)
	}
	dir, err = mpi.BcastValue(p.ctx, p.comm, dir, 0)
	p.must(err)
	m, err := ckpt.Open(p.ctx, p.comm, ckpt.Config{Dir: dir})
	p.must(err)

	next, previous := p.role+1, p.role+roles-1
	posted := make(map[int]operation)
	for tag := 0; tag < len(p.sizes); tag += 2 {
		posted[tag] = p.irecv(mpi.AnySource, tag, p.sizes[tag])
	}
	var sends []operation
	for tag, size := range p.sizes {
		sends = append(sends, p.isend(next, tag, size))
	}
	beforeSave()
	p.must(m.Save(p.ctx))
	p.sent(sends...) // the cut has pulled even those that have no receive
	for tag, size := range p.sizes {
		if op, ok := posted[tag]; ok {
			p.received(op, previous, tag, size, tag)
		} else {
			p.recv(previous, tag, size)
		}
	}

	p.must(m.Close(p.ctx))
	m, err = ckpt.Open(p.ctx, p.comm, ckpt.Config{Dir: dir})
	p.must(err)
	_, err = m.Restore(p.ctx)
	p.must(err)
	p.send(next, len(p.sizes), 1)
	for tag, size := range append(p.sizes[:len(p.sizes):len(p.sizes)], 1) {
		p.received(p.irecv(mpi.AnySource, mpi.AnyTag, size), previous, tag, size, tag)
	}
	p.must(errors.Join(m.Close(p.ctx), p.comm.Barrier(p.ctx)))
}

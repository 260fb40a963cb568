package stack

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/mpi"
)

func railCases() []Case {
	return []Case{
		{"paths-shown", "A rank can tell which transport was chosen for each peer.", 0, showsPaths},
		{"link-cut", "When one link is cut, traffic moves to another.", peers | twoRails | ends, leavesCutLink},
		{"link-silent", "So it does when a link loses everything, and reports nothing.", peers | twoRails | ends, leavesSilentLink},
	}
}

// showsPaths also proves that the other cases ran on the transport under test.
func showsPaths(p *player) {
	p.scene(func(tag, size int) { p.send(receiver, tag, size) }, func(tag, size int) { p.recv(sender, tag, size) })
	if p.role != sender {
		return
	}
	rail := best(p.job.Rails)
	paths := p.comm.Runtime().Paths(p.rank(receiver))
	if !slices.ContainsFunc(paths, func(path mpi.PathState) bool {
		switch name, _, _ := strings.Cut(path.Rail, " "); {
		case name != p.job.name:
			return false
		case rail.Info.MaxPayload == 0:
			return path.Role == bml.MemoryOnly
		case rail.Span == contract.OwnRank:
			return path.Role == bml.Active || path.Role == bml.Standby
		}
		return path.FramesSent > 0
	}) {
		p.fatalf("no path of %s has carried the messages: %+v", p.job.name, paths)
	}
}

// A link is the first of two rails, which a case can cut.
type link struct {
	cut     atomic.Bool
	silent  atomic.Bool  // once cut, it loses frames instead of failing
	refused atomic.Int64 // frames offered since
}

func (l *link) wrap(t btl.Transport) btl.Transport {
	open := t.Open
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := open(ctx, cfg)
		for i, m := range modules {
			modules[i] = cuttable{m, l}
		}
		return modules, err
	}
	return t
}

type cuttable struct {
	btl.Module
	*link
}

func (c cuttable) Send(rank int, f *btl.Frame) (btl.Result, error) {
	if !c.cut.Load() {
		return c.Module.Send(rank, f)
	}
	c.refused.Inc()
	if c.silent.Load() {
		return btl.Copied, nil
	}
	c.Reset(rank)
	return 0, errors.New("the link is cut")
}

func leavesSilentLink(p *player) {
	p.job.link.silent.Store(true)
	leavesCutLink(p)
}

// leavesCutLink cuts the link under messages in flight, and goes on until the
// stack has run into the cut.
func leavesCutLink(p *player) {
	for more := p.role != third; more; {
		var ops []operation
		p.scene(func(tag, size int) {
			ops = append(ops, p.isend(receiver, tag, size))
			if tag == len(p.sizes)/2 {
				p.job.link.cut.Store(true)
			}
		}, func(tag, size int) { p.recv(sender, tag, size) })
		if p.role == sender {
			p.sent(ops...)
			more = p.job.link.refused.Load() == 0
			p.tell(receiver, more)
		} else {
			more = p.hear(sender)
		}
	}
	p.must(p.comm.Barrier(p.ctx))
}

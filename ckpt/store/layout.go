package store

import (
	"cmp"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/erasure"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// A hello is what each rank tells the others in Open.
type hello struct{ Node, Domain, Terms string }

// A layout is where the job's ranks are. It is the same on all of them.
type layout struct {
	nodeOf   []string // by rank
	domainOf []string
	nodes    [][]int // the ranks of each node
	domains  int
}

func newLayout(hellos []hello) (layout, error) {
	var (
		l       layout
		number  = make(map[string]int)
		domains = make(map[string]bool)
	)
	for rank, h := range hellos {
		if h.Terms != hellos[0].Terms {
			return l, fault.Invalid("the ranks are configured differently: rank 0 has %s; rank %d has %s", hellos[0].Terms, rank, h.Terms)
		}
		n, ok := number[h.Node]
		if !ok {
			n, l.nodes = len(l.nodes), append(l.nodes, nil)
			number[h.Node] = n
		}
		l.nodes[n] = append(l.nodes[n], rank)
		if first := l.nodes[n][0]; hellos[first].Domain != h.Domain {
			return l, fault.Invalid("node %q is in domain %q for rank %d, and in %q for rank %d", h.Node, hellos[first].Domain, first, h.Domain, rank)
		}
		l.nodeOf, l.domainOf, domains[h.Domain] = append(l.nodeOf, h.Node), append(l.domainOf, h.Domain), true
	}
	l.domains = len(domains)
	return l, nil
}

// leads reports whether a rank is the one that looks after its node's caches.
func (l layout) leads(rank int) bool { return slices.Index(l.nodeOf, l.nodeOf[rank]) == rank }

// A plan is a Level, as this layout can meet it.
type plan struct {
	every  int
	cache  int // among the configuration's, or direct
	scheme Scheme
	sets   []format.Set // with no blobs
}

const direct = -1

// plans returns one for each level, and warns through warn of those that fall short.
func (l layout) plans(cfg Config, warn func(msg string, args ...any)) (plans []plan) {
	for _, level := range cfg.Levels {
		p := plan{every: level.Every, cache: slices.Index(cfg.caches(), level.Cache), scheme: Single}
		if p.cache == direct {
			p.every = 1 // in the durable directory all are equally safe
			if level.Scheme.losses() > 0 {
				warn("the checkpoint scheme has no effect without a cache", "scheme", level.Scheme)
			}
		} else {
			p.scheme = cmp.Or(level.Scheme, XOR).limitedTo(l.domains)
			if level.Scheme != "" && p.scheme != level.Scheme {
				warn("there are too few failure domains for the checkpoint scheme", "scheme", level.Scheme, "domains", l.domains, "using", p.scheme)
			}
		}
		p.sets = erasure.Plan(l.domainOf, max(cfg.SetSize, p.scheme.losses()+1), p.scheme.losses(), p.scheme == Partner)
		plans = append(plans, p)
	}
	return plans
}

// describes reports whether a copy was made for this layout and plan.
func (l layout) describes(m *format.Manifest, p plan) bool {
	for rank, part := range m.Parts {
		if part.Node != l.nodeOf[rank] || part.Domain != l.domainOf[rank] {
			return false
		}
	}
	return slices.EqualFunc(m.Sets, p.sets, func(a, b format.Set) bool {
		return a.Data == b.Data && a.Parity == b.Parity && slices.EqualFunc(a.Members, b.Members, func(x, y format.Member) bool {
			return x.Rank == y.Rank && x.Helper == y.Helper
		})
	})
}

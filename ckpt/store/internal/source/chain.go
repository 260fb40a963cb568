package source

import (
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
)

// A Chain is a checkpoint and then its bases, from the nearest. Each has a manifest.
type Chain []Candidate

// ChainOf finds a checkpoint's bases among all that were discovered.
func ChainOf(c Candidate, all []Candidate) (Chain, error) {
	if c.Fault != nil {
		return nil, c.Fault.Unpack()
	}
	chain := Chain{c}
	for _, link := range c.Manifest().Bases {
		at := slices.IndexFunc(all, func(o Candidate) bool { return o.Fault == nil && o.Manifest().Link() == link })
		if at < 0 || len(all[at].Manifest().Parts) != len(c.Manifest().Parts) {
			return nil, fault.Damaged("it is an increment, and checkpoint %d, which it builds on, is missing", link.ID)
		}
		chain = append(chain, all[at])
	}
	return chain, nil
}

// Readers opens each checkpoint of the chain.
func (c Chain) Readers(volumes []Volume) []*Reader {
	readers := make([]*Reader, len(c))
	for i, one := range c {
		readers[i] = NewReader(one, volumes)
	}
	return readers
}

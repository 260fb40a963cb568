package remote

import (
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A partner is what is known of the rail at the other end of a path. Only its transport knows
// how it has paired the rails, so this is learnt by trying keys: a module refuses another's,
// with no harm done. The rail with the same place is tried first, and is nearly always right.
type partner struct {
	path *bml.Path
	// rail is the one whose key has worked, as a set. It is empty until then.
	rail wire.Rails
	// refused holds those whose keys have not. The right key may be refused too, as when it is
	// stale, so this is forgotten after a while, and when a copy has run out of keys to try.
	refused   wire.Rails
	refusedAt time.Duration
}

// refusalLasts is for how long a refusal is remembered.
const refusalLasts = time.Second

// partnerOf returns a path's entry, which is good until the next call.
func (p *Peer) partnerOf(path *bml.Path) *partner {
	for i := range p.partners {
		if p.partners[i].path == path {
			return &p.partners[i]
		}
	}
	p.partners = append(p.partners, partner{path: path})
	return &p.partners[len(p.partners)-1]
}

// pick returns the offered rail whose key to give to a path, and whether that is known to be
// right. Only with far does it go past the likeliest guess before that has been refused.
func (p *Peer) pick(path *bml.Path, offered wire.Rails, far bool) (rail int, sure, ok bool) {
	own := p.partnerOf(path)
	if own.rail != 0 {
		return own.rail.First(), true, offered&own.rail != 0
	}
	if own.refused != 0 && p.conn.Now()-own.refusedAt > refusalLasts {
		own.refused = 0
	}
	left := offered &^ own.refused
	for _, other := range p.partners {
		if other.path.Transport() == path.Transport() {
			left &^= other.rail
		}
	}
	same := path.RailIndex()
	if left.Has(same) {
		return same, false, true
	}
	return left.First(), false, left != 0 && (far || own.refused.Has(same))
}

func (p *Peer) refused(path *bml.Path, rail int) {
	own := p.partnerOf(path)
	own.refused, own.refusedAt = own.refused|1<<rail, p.conn.Now()
}

// forgetRefusals reports whether there were any.
func (p *Peer) forgetRefusals() (found bool) {
	for i := range p.partners {
		found = found || p.partners[i].refused != 0
		p.partners[i].refused = 0
	}
	return found
}

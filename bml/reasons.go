package bml

// reasons holds why a rail does not reach each rank. Most ranks of a large job
// are out of reach for one of a few reasons, so each text is kept once.
type reasons struct {
	byRank   []uint32 // 1 + an index into distinct, or 0; nil until there is a reason
	distinct []error
	byText   map[string]uint32
}

// set records the reason for one of size ranks, or with nil that there is none.
func (r *reasons) set(rank, size int, why error) {
	if why == nil {
		if r.byRank != nil {
			r.byRank[rank] = 0
		}
		return
	}
	if r.byRank == nil {
		r.byRank = make([]uint32, size)
		r.byText = make(map[string]uint32)
	}
	text := why.Error()
	r.byRank[rank] = r.byText[text]
	if r.byRank[rank] == 0 {
		r.distinct = append(r.distinct, why)
		r.byRank[rank] = uint32(len(r.distinct))
		r.byText[text] = r.byRank[rank]
	}
}

func (r *reasons) of(rank int) error {
	if r.byRank == nil || r.byRank[rank] == 0 {
		return nil
	}
	return r.distinct[r.byRank[rank]-1]
}

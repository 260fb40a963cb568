package datatype

import (
	"math/rand/v2"
	"slices"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

var (
	char       = NewScalar(Character, 1)
	short      = NewScalar(Signed, 2)
	integer    = NewScalar(Signed, 4)
	long       = NewNarrowed(Signed, 8, 4)
	double     = NewScalar(Float, 8)
	longDouble = NewScalar(LongDouble, 16)
)

func must(t *Type, err error) *Type {
	if err != nil {
		panic(err)
	}
	return t
}

// A model is a type map as the standard defines it: a plain list.
type model struct {
	entries []run
	// lows and highs have the bounds of each part without markers, and lbs and ubs the markers.
	lows, highs, lbs, ubs []int
}

func (m model) bounds() (lb, ub int) {
	switch {
	case m.lbs != nil:
		lb = slices.Min(m.lbs)
	case m.lows != nil:
		lb = slices.Min(m.lows)
	}
	switch {
	case m.ubs != nil:
		ub = slices.Max(m.ubs)
	case m.highs != nil:
		ub = slices.Max(m.highs)
	}
	return lb, ub
}

func (m model) extent() int {
	lb, ub := m.bounds()
	return ub - lb
}

// place adds n consecutive elements of old at an offset.
func (m *model) place(old model, n, offset int) {
	lb, ub := old.bounds()
	for i := range n {
		at := offset + i*(ub-lb)
		for _, e := range old.entries {
			m.entries = append(m.entries, run{at + e.offset, e.size})
		}
		if old.entries != nil {
			m.lows, m.highs = append(m.lows, at+lb), append(m.highs, at+ub)
		}
		if old.lbs != nil {
			m.lbs = append(m.lbs, at+lb)
		}
		if old.ubs != nil {
			m.ubs = append(m.ubs, at+ub)
		}
	}
}

// pad rounds the extent up to the size of the largest entry, which is its alignment.
func (m *model) pad() {
	align := 1
	for _, e := range m.entries {
		align = max(align, e.size)
	}
	for m.highs != nil && m.ubs == nil && m.extent() > 0 && m.extent()%align != 0 {
		m.highs = []int{slices.Max(m.highs) + 1}
	}
}

// arrayModel selects from an array the elements each of whose indices is wanted.
func arrayModel(old model, sizes []int, order int, wanted func(dimension, index int) bool) model {
	total := 1
	for _, size := range sizes {
		total *= size
	}
	var m model
	for position := range total {
		rest, selected := position, true
		for i := range sizes {
			if order == abi.ORDER_C {
				i = len(sizes) - 1 - i
			}
			selected = selected && wanted(i, rest%sizes[i])
			rest /= sizes[i]
		}
		if selected {
			m.place(old, 1, position*old.extent())
		}
	}
	m.lbs, m.ubs = []int{0}, []int{total * old.extent()}
	return m
}

// A generator makes random types, each with its model.
type generator struct{ *rand.Rand }

func (g generator) between(lo, hi int) int { return lo + g.IntN(hi-lo+1) }

func (g generator) list(n, lo, hi int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = g.between(lo, hi)
	}
	return list
}

func (g generator) order() int { return []int{abi.ORDER_C, abi.ORDER_FORTRAN}[g.IntN(2)] }

func (g generator) predefined() (*Type, model) {
	switch g.IntN(20) {
	case 0:
		return LowerMarker(), model{lbs: []int{0}}
	case 1:
		return UpperMarker(), model{ubs: []int{0}}
	case 2:
		return NewPair(short, integer), model{entries: []run{{0, 2}, {4, 4}}, lows: []int{0}, highs: []int{8}}
	case 3:
		return NewPair(double, integer), model{entries: []run{{0, 8}, {8, 4}}, lows: []int{0}, highs: []int{16}}
	}
	t := []*Type{char, short, integer, double}[g.IntN(4)]
	return t, model{entries: []run{{0, t.size}}, lows: []int{0}, highs: []int{t.size}}
}

func (g generator) derived(depth int) (*Type, model) {
	if depth == 0 {
		return g.predefined()
	}
	old, oldModel := g.derived(depth - 1)
	unit, scale := InExtents, oldModel.extent()
	if g.IntN(3) == 0 {
		unit, scale = InBytes, 1
	}
	n := g.between(0, 4)
	lengths, displacements := g.list(n, 0, 3), g.list(n, -4, 8)
	length, stride := g.between(0, 3), g.between(-3, 4)
	var m model
	switch g.IntN(8) {
	case 0:
		m.place(oldModel, n, 0)
		return must(Contiguous(n, old)), m
	case 1:
		for i := range n {
			m.place(oldModel, length, i*stride*scale)
		}
		return must(Vector(n, length, stride, unit, old)), m
	case 2:
		for i := range n {
			m.place(oldModel, lengths[i], displacements[i]*scale)
		}
		return must(Indexed(lengths, displacements, unit, old)), m
	case 3:
		displacements = g.list(3*n, -4, 20)
		for _, d := range displacements {
			m.place(oldModel, length, d*scale)
		}
		return must(IndexedBlock(length, displacements, unit, old)), m
	case 4:
		types := make([]*Type, n)
		for i := range n {
			displacements[i] *= 4
			types[i], oldModel = g.derived(g.IntN(depth))
			m.place(oldModel, lengths[i], displacements[i])
		}
		m.pad()
		return must(Struct(lengths, displacements, types)), m
	case 5:
		lb, extent := g.between(-8, 8), 4*g.between(-2, 6)
		oldModel.lbs, oldModel.ubs = []int{lb}, []int{lb + extent}
		return must(Resized(lb, extent, old)), oldModel
	case 6:
		return g.subarray(old, oldModel)
	}
	return g.darray(old, oldModel)
}

func (g generator) subarray(old *Type, oldModel model) (*Type, model) {
	sizes, order := g.list(g.between(1, 3), 2, 4), g.order()
	starts, subsizes := g.list(len(sizes), 0, 1), make([]int, len(sizes))
	for i := range sizes {
		subsizes[i] = g.between(1, sizes[i]-starts[i])
	}
	return must(Subarray(sizes, subsizes, starts, order, old)), arrayModel(oldModel, sizes, order, func(i, index int) bool {
		return index >= starts[i] && index < starts[i]+subsizes[i]
	})
}

func (g generator) darray(old *Type, oldModel model) (*Type, model) {
	d := Distribution{Sizes: g.list(2, 1, 8), Methods: make([]int, 2), Lengths: g.list(2, 1, 3), Processes: g.list(2, 1, 3)}
	lengths := slices.Clone(d.Lengths)
	for i, size := range d.Sizes {
		switch g.IntN(4) {
		case 0:
			d.Methods[i], d.Processes[i], lengths[i] = abi.DISTRIBUTE_NONE, 1, size
		case 1:
			d.Methods[i], d.Lengths[i], lengths[i] = abi.DISTRIBUTE_BLOCK, abi.DISTRIBUTE_DFLT_DARG, (size+d.Processes[i]-1)/d.Processes[i]
		case 2:
			d.Methods[i], d.Lengths[i], lengths[i] = abi.DISTRIBUTE_CYCLIC, abi.DISTRIBUTE_DFLT_DARG, 1
		default:
			d.Methods[i] = abi.DISTRIBUTE_CYCLIC
		}
	}
	size, order := d.Processes[0]*d.Processes[1], g.order()
	rank := g.IntN(size)
	place := []int{rank / d.Processes[1], rank % d.Processes[1]}
	return must(Darray(size, rank, d, order, old)), arrayModel(oldModel, d.Sizes, order, func(i, index int) bool {
		return index/lengths[i]%d.Processes[i] == place[i]
	})
}

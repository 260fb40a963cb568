package datatype

import "slices"

// A run is so many consecutive bytes.
type run struct{ offset, size int }

func (r run) end() int { return r.offset + r.size }

// A piece of a layout is count copies of something, stride bytes apart. That is size
// consecutive bytes if body is nil, and otherwise a body with size bytes of data.
//
// Pieces are kept in their simplest form: data that is consecutive in packed order is
// always one run, and a piece without data is the zero piece.
type piece struct {
	offset, count, stride, size int
	body                        *body
}

// A body is a list of pieces. If all of them are runs it has them in that shorter form instead.
type body struct {
	runs   []run
	pieces []piece
}

// fewRuns is the most runs that a body may have to be treated as a small struct: its runs
// are copied into a list that contains it, and an array of it is packed run by run.
const fewRuns = 8

func (r run) piece() piece { return piece{offset: r.offset, count: 1, size: r.size} }

func (p *piece) isRun() bool { return p.count == 1 && p.body == nil }

func (p *piece) bytes() int { return p.count * p.size }

// folded returns n copies of the piece, stride bytes apart, if that needs no further level.
func (p *piece) folded(n, stride int) (piece, bool) {
	switch {
	case n == 0 || p.size == 0:
		return piece{}, true
	case n == 1:
		return *p, true
	case p.isRun() && stride == p.size:
		return run{p.offset, n * p.size}.piece(), true
	case p.count == 1:
		return piece{p.offset, n, stride, p.size, p.body}, true
	case stride == p.count*p.stride:
		return piece{p.offset, n * p.count, p.stride, p.size, p.body}, true
	}
	return piece{}, false
}

// repeated returns n copies of the piece, stride bytes apart.
func (p *piece) repeated(n, stride int) piece {
	if all, ok := p.folded(n, stride); ok {
		return all
	}
	return piece{count: n, stride: stride, size: p.bytes(), body: &body{pieces: []piece{*p}}}
}

// walk visits the runs in packed order, and reports whether visit let it finish.
func (p *piece) walk(origin int, visit func(run) bool) bool {
	for i := range p.count {
		at := origin + p.offset + i*p.stride
		if p.body == nil && !visit(run{at, p.size}) || p.body != nil && !p.body.walk(at, visit) {
			return false
		}
	}
	return true
}

func (b *body) walk(origin int, visit func(run) bool) bool {
	for _, r := range b.runs {
		if !visit(run{origin + r.offset, r.size}) {
			return false
		}
	}
	for i := range b.pieces {
		if !b.pieces[i].walk(origin, visit) {
			return false
		}
	}
	return true
}

// A pieceList joins pieces, in packed order, into one.
type pieceList struct {
	pieces []piece
	size   int
}

func (l *pieceList) add(p piece) {
	switch {
	case p.size == 0:
	case p.isRun():
		l.addRun(run{p.offset, p.size})
	case p.count == 1 && p.body.isSmall():
		for _, r := range p.body.runs {
			l.addRun(run{p.offset + r.offset, r.size})
		}
	default:
		l.pieces = append(l.pieces, p)
	}
	l.size += p.bytes()
}

func (b *body) isSmall() bool { return b.pieces == nil && len(b.runs) <= fewRuns }

func (l *pieceList) addRun(r run) {
	if len(l.pieces) > 0 {
		last := &l.pieces[len(l.pieces)-1]
		if last.isRun() && last.offset+last.size == r.offset {
			last.size += r.size
			return
		}
	}
	l.pieces = append(l.pieces, r.piece())
}

func (l *pieceList) joined() piece {
	switch len(l.pieces) {
	case 0:
		return piece{}
	case 1:
		return l.pieces[0]
	}
	if stride, ok := l.regular(); ok {
		return l.pieces[0].repeated(len(l.pieces), stride)
	}
	if slices.ContainsFunc(l.pieces, func(p piece) bool { return !p.isRun() }) {
		return piece{count: 1, size: l.size, body: &body{pieces: slices.Clone(l.pieces)}}
	}
	runs := make([]run, len(l.pieces))
	for i, p := range l.pieces {
		runs[i] = run{p.offset, p.size}
	}
	return piece{count: 1, size: l.size, body: &body{runs: runs}}
}

// regular reports whether the pieces are copies of the first at a constant stride.
func (l *pieceList) regular() (stride int, ok bool) {
	stride = l.pieces[1].offset - l.pieces[0].offset
	want := l.pieces[0]
	for _, p := range l.pieces {
		if p != want {
			return 0, false
		}
		want.offset += stride
	}
	return stride, true
}

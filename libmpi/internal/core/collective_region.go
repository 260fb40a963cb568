package core

import (
	"math"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// A region is count elements of a datatype in the program's memory. It has been checked, and the zero
// region is empty.
type region struct {
	addr  abi.Addr
	count int
	t     *Datatype
}

func (r region) size() int {
	if r.count == 0 {
		return 0
	}
	return r.count * r.t.Size()
}

// part returns the i-th of its n equal parts.
func (r region) part(i, n int) region {
	if r.count == 0 {
		return r
	}
	count := r.count / n
	return region{r.addr.Add(i * count * r.t.Extent()), count, r.t}
}

// A collectiveSide is what a collective sends, or what it receives: one region, or one for each peer.
type collectiveSide struct {
	regions []region
	// These two have the same for each region, once they have been staged.
	buffers []Buffer
	blocks  [][]byte
}

func (s *collectiveSide) add(r region) { s.regions = append(s.regions, r) }

// whole returns the memory of the only region, or nil if there is none.
func (s *collectiveSide) whole() []byte {
	if len(s.blocks) == 0 {
		return nil
	}
	return s.blocks[0]
}

// stage gives each region of a side its packed memory, unless it has that.
func (x *collective) stage(s *collectiveSide) {
	for _, r := range s.regions[len(s.buffers):] {
		var b Buffer
		if x.err == nil && r.count > 0 {
			b, x.err = recvBuffer(r.addr, r.count, r.t)
		}
		s.buffers, s.blocks = append(s.buffers, b), append(s.blocks, b.Bytes)
	}
}

func (s *collectiveSide) pack() {
	for i := range s.buffers {
		s.buffers[i].Pack()
	}
}

func (s *collectiveSide) unpack() {
	for i := range s.buffers {
		s.buffers[i].Unpack(len(s.buffers[i].Bytes))
	}
}

// release empties the side, and keeps its lists for another call.
func (s *collectiveSide) release() {
	for i := range s.buffers {
		s.buffers[i].Release()
	}
	clear(s.regions)
	clear(s.buffers)
	clear(s.blocks)
	*s = collectiveSide{regions: s.regions[:0], buffers: s.buffers[:0], blocks: s.blocks[:0]}
}

// A blockList is the arguments that describe a block for each peer. The calls whose names end in v have
// counts, displs and t. Those that end in w have types instead of t, and their displs are in bytes.
// The others have only count and t, and their blocks follow one another.
type blockList struct {
	shape          blockShape
	addr           abi.Addr
	count          int
	counts, displs abi.Ints
	t              abi.Datatype
	types          abi.Array[abi.Datatype]
}

type blockShape int

const (
	evenShape blockShape = iota
	vShape
	wShape
)

func evenBlocks(addr abi.Addr, count int, t abi.Datatype) *blockList {
	return &blockList{shape: evenShape, addr: addr, count: count, t: t}
}

func vBlocks(addr abi.Addr, counts, displs abi.Ints, t abi.Datatype) *blockList {
	return &blockList{shape: vShape, addr: addr, counts: counts, displs: displs, t: t}
}

func wBlocks(addr abi.Addr, counts, displs abi.Ints, types abi.Array[abi.Datatype]) *blockList {
	return &blockList{shape: wShape, addr: addr, counts: counts, displs: displs, types: types}
}

// datatype looks a handle up. It returns nil once the call has failed.
func (x *collective) datatype(h abi.Datatype) *Datatype {
	t, err := x.l.lookupDatatype(h)
	x.fail(err)
	if x.err != nil {
		return nil
	}
	return t
}

// region checks one. It returns the zero region once the call has failed.
func (x *collective) region(addr abi.Addr, count int, t *Datatype) region {
	if x.err == nil {
		_, x.err = checkBuffer(addr, count, t)
	}
	if x.err != nil {
		return region{}
	}
	return region{addr, count, t}
}

// times returns the count of n blocks of count elements.
func (x *collective) times(n, count int) int {
	switch {
	case count < 0:
		return count // The check of its region refuses it.
	case count > math.MaxInt32 && n > 0 && count > math.MaxInt/n:
		x.fail(fault.New(abi.ERR_COUNT, "%d blocks of %d elements are more than addresses can reach", n, count))
	}
	return n * count
}

// addBlocks adds the first n blocks of a list to a side, and even ones as a single region.
func (x *collective) addBlocks(s *collectiveSide, b *blockList, n int) {
	switch b.shape {
	case evenShape:
		s.add(x.region(b.addr, x.times(n, b.count), x.datatype(b.t)))
	case vShape:
		x.addVBlocks(s, b, n)
	case wShape:
		x.addWBlocks(s, b, n)
	}
}

func (x *collective) addVBlocks(s *collectiveSide, b *blockList, n int) {
	t := x.datatype(b.t)
	x.fail(b.counts.Check(n))
	x.fail(b.displs.Check(n))
	if x.err != nil {
		return
	}
	for i := range n {
		// It is checked before the displacement is added, which would hide a NULL.
		r := x.region(b.addr, b.counts.At(i).Get(), t)
		r.addr = r.addr.Add(b.displs.At(i).Get() * t.Extent())
		s.add(r)
	}
}

func (x *collective) addWBlocks(s *collectiveSide, b *blockList, n int) {
	types, err := b.types.Slice(n)
	x.fail(err)
	x.fail(b.counts.Check(n))
	x.fail(b.displs.Check(n))
	if x.err != nil {
		return
	}
	if b.addr == abi.IN_PLACE {
		x.fail(fault.New(abi.ERR_BUFFER, "MPI_IN_PLACE cannot stand for this buffer"))
	}
	for i, h := range types {
		var r region
		// Programs often leave the type of an empty block null.
		if count := b.counts.At(i).Get(); count != 0 {
			r = x.region(b.addr.Add(b.displs.At(i).Get()), count, x.datatype(h))
		}
		s.add(r)
	}
}

// ownBlock returns this rank's among the blocks that have been added to a side.
func (x *collective) ownBlock(s *collectiveSide, b *blockList) region {
	switch {
	case x.err != nil:
		return region{}
	case b.shape == evenShape:
		return s.regions[0].part(x.on.Rank(), x.peers)
	}
	return s.regions[x.on.Rank()]
}

// checkOwn checks what this rank sends to itself against where it receives that.
func (x *collective) checkOwn(sent, received region) {
	switch have, want := sent.size(), received.size(); {
	case have > want:
		x.fail(fault.New(abi.ERR_TRUNCATE, "this rank sends itself %d bytes, and receives only %d", have, want))
	case have < want:
		x.fail(fault.New(abi.ERR_COUNT, "this rank sends itself %d bytes, and expects %d", have, want))
	case sent.addr == received.addr:
		x.checkApart(sent, received)
	}
}

// checkApart refuses regions that overlap, as far as that is cheap to tell.
func (x *collective) checkApart(a, b region) {
	if a.size() == 0 || b.size() == 0 {
		return
	}
	gap := int(b.addr.Add(b.t.TrueLB()) - a.addr.Add(a.t.TrueLB()))
	if gap == 0 && a.t == b.t || a.t.Contiguous(a.count) && b.t.Contiguous(b.count) && -b.size() < gap && gap < a.size() {
		x.fail(fault.New(abi.ERR_BUFFER, "the buffers to send and to receive overlap; to use one for both, give MPI_IN_PLACE"))
	}
}

// checkPairsApart is checkApart for each region that is sent and the same one of those that are received.
func (x *collective) checkPairsApart() {
	for i := range min(len(x.send.regions), len(x.recv.regions)) {
		x.checkApart(x.send.regions[i], x.recv.regions[i])
	}
}

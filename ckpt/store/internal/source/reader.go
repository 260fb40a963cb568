package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/blob"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/erasure"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/internal/memory"
)

// A Reader reads the parts of one checkpoint. For each block it tries the caches,
// then parity, then the durable directory: a block that fails its checksum is an
// erasure like any other. Calls must not overlap.
type Reader struct {
	// Manifest is that of the latest copy.
	Manifest *format.Manifest

	volumes []Volume
	copies  []copyIndex
	parts   map[int]*stored
	parity  map[*format.Member]*stored
	mended  map[int]bool // ranks of which a block was rebuilt

	peer []byte // a block of another rank, during a rebuild
	edge struct {
		rank  int
		block int64
		bytes []byte // the last block of which only a piece was wanted
	}
}

type copyIndex struct {
	Copy
	volumesOf map[string][]int // by file
	seats     map[int]seat     // by rank
}

// A seat is a place in a set.
type seat struct {
	set    *format.Set
	member int
}

// NewReader opens a candidate that has a manifest.
func NewReader(c Candidate, volumes []Volume) *Reader {
	r := &Reader{
		Manifest: c.Manifest(), volumes: volumes,
		parts: make(map[int]*stored), parity: make(map[*format.Member]*stored), mended: make(map[int]bool),
	}
	for _, one := range c.Copies {
		x := copyIndex{one, make(map[string][]int), make(map[int]seat)}
		for _, h := range one.Holders {
			for _, file := range h.Files {
				x.volumesOf[file] = append(x.volumesOf[file], h.Volume)
			}
		}
		for i, set := range one.Manifest.Sets {
			for j, m := range set.Members {
				if !m.Helper {
					x.seats[m.Rank] = seat{&one.Manifest.Sets[i], j}
				}
			}
		}
		r.copies = append(r.copies, x)
	}
	return r
}

// locate adds to s the places where a copy has the blob, the near ones in front.
func (r *Reader) locate(s *stored, c *copyIndex, b format.Blob) {
	for _, i := range c.volumesOf[b.Path] {
		p := Place{r.volumes[i], c.Name, b, s.blockSize}
		switch _, near := p.Volume.(*Local); {
		case i == Durable:
			s.durable = append(s.durable, p)
		case near:
			s.cached = slices.Insert(s.cached, 0, p)
		default:
			s.cached = append(s.cached, p)
		}
	}
}

func (r *Reader) part(rank int) *stored {
	if r.parts[rank] == nil {
		p := r.Manifest.Parts[rank]
		r.parts[rank] = &stored{blob: p.Blob, blockSize: r.Manifest.BlockSize, node: p.Node}
		for i, c := range r.copies {
			r.locate(r.parts[rank], &r.copies[i], c.Manifest.Parts[rank].Blob)
		}
	}
	return r.parts[rank]
}

func (r *Reader) parityOf(c *copyIndex, m *format.Member) *stored {
	if r.parity[m] == nil {
		r.parity[m] = &stored{blob: m.Parity, blockSize: r.Manifest.BlockSize, node: c.Manifest.Parts[m.Rank].Node}
		r.locate(r.parity[m], c, m.Parity)
	}
	return r.parity[m]
}

// Rebuilt reports whether parity has had to stand in for some of a rank's part.
func (r *Reader) Rebuilt(rank int) bool { return r.mended[rank] }

// rebuild computes a cell from the verified blocks of the others in its stripe.
func (r *Reader) rebuild(ctx context.Context, c *copyIndex, set *format.Set, target erasure.Cell, into []byte) error {
	if r.peer == nil {
		r.peer = make([]byte, r.Manifest.BlockSize)
	}
	var (
		lost []int
		stop error
	)
	err := erasure.Rebuild(set, target, into, func(cell erasure.Cell) ([]byte, bool) {
		m := &set.Members[cell.Member]
		s := r.part(m.Rank)
		if cell.Parity {
			s = r.parityOf(c, m)
		}
		block := r.peer[:blob.Length(s.blob.Size, s.blockSize, cell.Block)]
		if len(block) == 0 || m.Helper && !cell.Parity {
			return nil, true
		}
		err := s.from(ctx, s.places(), cell.Block, block)
		if err != nil && fatal(ctx, err) {
			stop = err
		} else if err != nil {
			lost = append(lost, m.Rank)
		}
		return block, err == nil
	})
	if stop != nil || err == nil {
		return stop
	}
	slices.Sort(lost)
	return fault.Damaged("%w, with the files of %s", err, fault.Ranks(lost))
}

// rebuildPart computes a block of a part from the parity of any copy. why is the
// reason for needing to.
func (r *Reader) rebuildPart(ctx context.Context, rank int, i int64, into []byte, why error) error {
	failure := why
	for k, c := range r.copies {
		at, ok := c.seats[rank]
		if !ok {
			continue
		}
		err := r.rebuild(ctx, &r.copies[k], at.set, erasure.Cell{Member: at.member, Block: i}, into)
		if err == nil {
			r.mended[rank] = true
		}
		if err == nil || fatal(ctx, err) {
			return err
		}
		failure = fmt.Errorf("%w, and %w", why, err)
	}
	return failure
}

// block reads a block of a part whose table is known.
func (r *Reader) block(ctx context.Context, rank int, i int64, into []byte) error {
	s := r.part(rank)
	err := s.from(ctx, s.cached, i, into)
	if err == nil || fatal(ctx, err) {
		return err
	}
	if err = r.rebuildPart(ctx, rank, i, into, err); err == nil && !s.table.Matches(i, into) {
		err = fault.Damaged("%s: block %d is wrong even when rebuilt", s.blob.Path, i)
	}
	if err == nil || fatal(ctx, err) || len(s.durable) == 0 {
		return err
	}
	return s.from(ctx, s.durable, i, into)
}

// Stream copies a rank's whole part to w. What it wrote is right only if it
// returns nil: a part that is rebuilt from nothing is verified at its end.
func (r *Reader) Stream(ctx context.Context, rank int, w io.Writer) error {
	s := r.part(rank)
	lost := s.load(ctx)
	if lost != nil && fatal(ctx, lost) {
		return lost
	}
	fill := func(i int64, block []byte) (err error) {
		if lost == nil {
			err = r.block(ctx, rank, i, block)
		} else {
			err = r.rebuildPart(ctx, rank, i, block, lost)
		}
		if err == nil {
			_, err = w.Write(block)
		}
		return err
	}
	if lost == nil {
		return eachBlock(s.blob.Size, s.blockSize, fill)
	}
	table, err := sumUp(s.blob, s.blockSize, fill)
	if err == nil {
		s.table, s.lost = table, nil
	}
	return err
}

// StreamParity computes anew the parity of a member of a set of a copy, as Stream does a part.
func (r *Reader) StreamParity(ctx context.Context, copyNumber, set, member int, w io.Writer) error {
	c := &r.copies[copyNumber]
	s := &c.Manifest.Sets[set]
	_, err := sumUp(s.Members[member].Parity, r.Manifest.BlockSize, func(i int64, block []byte) error {
		err := r.rebuild(ctx, c, s, erasure.Cell{Member: member, Parity: true, Block: i}, block)
		if err == nil {
			_, err = w.Write(block)
		}
		return err
	})
	return err
}

// ReadAt fills p from a rank's part, within which it must lie. Whole blocks go
// straight into p. After an error, p holds zeros from the block that failed.
func (r *Reader) ReadAt(ctx context.Context, rank int, p []byte, offset int64) (err error) {
	s := r.part(rank)
	if err = s.load(ctx); errors.Is(err, fault.ErrDamaged) {
		err = r.Stream(ctx, rank, io.Discard)
	}
	for len(p) > 0 && err == nil {
		i, skip := offset/s.blockSize, int(offset%s.blockSize)
		n := blob.Length(s.blob.Size, s.blockSize, i)
		if skip == 0 && len(p) >= n {
			err = r.block(ctx, rank, i, p[:n])
		} else if err = r.loadEdge(ctx, rank, i, n); err == nil {
			n = copy(p, r.edge.bytes[skip:])
		}
		if err == nil {
			p, offset = p[n:], offset+int64(n)
		}
	}
	clear(p)
	return err
}

func (r *Reader) loadEdge(ctx context.Context, rank int, i int64, n int) error {
	e := &r.edge
	if len(e.bytes) > 0 && e.rank == rank && e.block == i {
		return nil
	}
	e.rank, e.block, e.bytes = rank, i, slices.Grow(e.bytes[:0], n)[:n]
	err := r.block(ctx, rank, i, e.bytes)
	if err != nil {
		e.bytes = e.bytes[:0]
	}
	return err
}

// Index reads the list of a rank's files.
func (r *Reader) Index(ctx context.Context, rank int) (*format.Index, error) {
	p := r.Manifest.Parts[rank]
	data, err := memory.Make[byte](int(p.Blob.Size - p.Index))
	if err != nil {
		return nil, fmt.Errorf("the index in %s: %w", p.Blob.Path, err)
	}
	if err := r.ReadAt(ctx, rank, data, p.Index); err != nil {
		return nil, err
	}
	index, err := format.DecodeIndex(data, p.Index)
	if err != nil {
		return nil, fmt.Errorf("the index in %s: %w", p.Blob.Path, err)
	}
	return index, nil
}

// Verify reads all of a rank's part, copying it to w as Stream does, and checks its index.
func (r *Reader) Verify(ctx context.Context, rank int, w io.Writer) error {
	err := r.Stream(ctx, rank, w)
	if err == nil {
		_, err = r.Index(ctx, rank)
	}
	return err
}

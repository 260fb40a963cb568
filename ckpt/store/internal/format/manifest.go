package format

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
)

// Limits on what a manifest says.
const (
	MaxRanks     = 1 << 20
	MaxSetSize   = 64
	MaxParity    = 8
	MaxBlocks    = 1 << 24 // in one blob
	MaxBases     = 32
	MaxNodeName  = 255
	minBlockSize = 16
	MaxBlockSize = 4 << 20
	maxOffset    = 1 << 62
	maxID        = 1 << 62
)

// A Manifest describes one copy of a checkpoint. Writing it commits the copy.
type Manifest struct {
	ID uint64 `msgpack:"id"`
	// Origin is the same in every copy of a checkpoint, and tells it from another
	// that took the same ID in a run that knew nothing of it.
	Origin uint64 `msgpack:"origin"`
	// Run is the token of the run that saved it, or 0 in version 1.
	Run uint64 `msgpack:"run"`
	// Repeats, unless it is 0, is the ID of the first checkpoint that held this one's state.
	Repeats uint64 `msgpack:"repeats"`
	// Token is this copy's own. With the ID it names the directory.
	Token uint64 `msgpack:"token"`
	// Generation rises when a restart makes a copy for a new layout.
	Generation int    `msgpack:"generation"`
	Time       int64  `msgpack:"time"`  // of the save, in Unix nanoseconds
	Level      int    `msgpack:"level"` // the interval of its level
	Scheme     string `msgpack:"scheme"`
	BlockSize  int64  `msgpack:"block_size"`
	Parts      []Part `msgpack:"parts"` // by rank
	Sets       []Set  `msgpack:"sets"`
	// Bases are the checkpoints that an increment builds on, from the nearest back to a full one.
	Bases []Link `msgpack:"bases,omitempty"`
}

// A Link names a checkpoint, whichever its copy.
type Link struct {
	ID     uint64 `msgpack:"id"`
	Origin uint64 `msgpack:"origin"`
}

// Link returns that of the copy's checkpoint.
func (m *Manifest) Link() Link { return Link{m.ID, m.Origin} }

// Full returns the full checkpoint that the copy's builds on, or is.
func (m *Manifest) Full() Link {
	if len(m.Bases) == 0 {
		return m.Link()
	}
	return m.Bases[len(m.Bases)-1]
}

// A Blob is a range of a file: Size bytes, and then the checksum of each block of them.
type Blob struct {
	Path     string   `msgpack:"path"` // in the checkpoint's directory
	Offset   int64    `msgpack:"offset"`
	Size     int64    `msgpack:"size"`
	Sum      uint32   `msgpack:"sum"` // of the checksums
	Checksum Checksum `msgpack:"checksum,omitempty"`
}

// Blocks returns the number of blocks that so many bytes take.
func Blocks(size, blockSize int64) int64 { return (size + blockSize - 1) / blockSize }

// End returns the offset that follows the blob's checksums.
func (b Blob) End(blockSize int64) int64 { return b.Offset + b.Size + b.TableSize(blockSize) }

// TableSize returns the length of the blob's checksums.
func (b Blob) TableSize(blockSize int64) int64 { return b.Checksum.Size() * Blocks(b.Size, blockSize) }

// A Part is what one rank saved: its files' bytes, and then its Index.
type Part struct {
	Blob   Blob   `msgpack:"blob"`
	Index  int64  `msgpack:"index"` // where in the blob that starts
	Node   string `msgpack:"node"`
	Domain string `msgpack:"domain"`
}

// A Set is ranks that protect each other, with stripes of so many data blocks
// and parity blocks.
type Set struct {
	Data    int      `msgpack:"data"`
	Parity  int      `msgpack:"parity"`
	Members []Member `msgpack:"members"`
}

// A Member is a rank in a set.
type Member struct {
	Rank int `msgpack:"rank"`
	// A Helper holds parity here, and has its own part protected in another set.
	Helper bool `msgpack:"helper"`
	Parity Blob `msgpack:"parity"`
}

// Name returns the name of the copy's directory.
func (m *Manifest) Name() Name { return Name{m.ID, m.Token} }

// Losses returns how many failure domains the copy is sure to outlive.
func (m *Manifest) Losses() int {
	if len(m.Sets) == 0 {
		return 0
	}
	return slices.MinFunc(m.Sets, func(a, b Set) int { return a.Parity - b.Parity }).Parity
}

// Size returns the bytes in all the parts.
func (m *Manifest) Size() (size int64) {
	for _, p := range m.Parts {
		size += p.Blob.Size
	}
	return size
}

// BlobsOf returns what a rank wrote: its part, and then its parity.
func (m *Manifest) BlobsOf(rank int) []Blob {
	blobs := []Blob{m.Parts[rank].Blob}
	for _, s := range m.Sets {
		for _, member := range s.Members {
			if member.Rank == rank {
				blobs = append(blobs, member.Parity)
			}
		}
	}
	return blobs
}

// SameCheckpoint reports whether two copies hold the same parts.
func (m *Manifest) SameCheckpoint(o *Manifest) bool {
	return m.ID == o.ID && m.Origin == o.Origin && m.BlockSize == o.BlockSize &&
		slices.EqualFunc(m.Parts, o.Parts, func(a, b Part) bool {
			return a.Blob.Size == b.Blob.Size && a.Blob.Sum == b.Blob.Sum && a.Blob.Checksum == b.Blob.Checksum && a.Index == b.Index
		})
}

// State returns the ID of the first checkpoint that held this one's state.
func (m *Manifest) State() uint64 { return cmp.Or(m.Repeats, m.ID) }

// LooksLikeManifest reports whether a file begins as a manifest does, of any version.
func LooksLikeManifest(f io.ReaderAt) bool {
	magic := make([]byte, len(manifestMagic))
	_, err := f.ReadAt(magic, 0)
	return err == nil && string(magic) == manifestMagic
}

// Encode returns the manifest as it is stored.
func (m *Manifest) Encode() ([]byte, error) {
	if err := m.check(); err != nil {
		return nil, fault.Invalid("manifest: %w", err)
	}
	return seal(manifestMagic, m)
}

// DecodeManifest reads a manifest, and checks all that its users rely on.
func DecodeManifest(data []byte) (*Manifest, error) {
	m, err := unseal[Manifest](manifestMagic, data)
	if err != nil {
		return nil, err
	}
	switch err := m.check(); {
	case errors.Is(err, fault.ErrNewerFormat):
		return nil, err
	case err != nil:
		return nil, fault.Damaged("%w", err)
	}
	return m, nil
}

func (m *Manifest) check() error {
	switch {
	case m.ID == 0 || m.ID > maxID:
		return fmt.Errorf("the id %d is out of range", m.ID)
	case len(m.Parts) == 0 || len(m.Parts) > MaxRanks:
		return fmt.Errorf("it has %d ranks; the limit is %d", len(m.Parts), MaxRanks)
	case m.BlockSize < minBlockSize || m.BlockSize > MaxBlockSize:
		return fmt.Errorf("the block size %d is not from %d to %d", m.BlockSize, minBlockSize, MaxBlockSize)
	case !plainName().MatchString(m.Scheme):
		return fmt.Errorf("%.40q is no scheme", m.Scheme)
	case len(m.Bases) > MaxBases:
		return fmt.Errorf("it builds on %d checkpoints; the limit is %d", len(m.Bases), MaxBases)
	}
	later := m.ID
	for _, base := range m.Bases {
		if base.ID == 0 || base.ID >= later {
			return fmt.Errorf("its base %d is out of order", base.ID)
		}
		later = base.ID
	}
	for rank, p := range m.Parts {
		err := m.checkBlob(p.Blob)
		switch {
		case err != nil:
			return fmt.Errorf("rank %d: %w", rank, err)
		case p.Index < 0 || p.Index >= p.Blob.Size || p.Blob.Size-p.Index > MaxRecord:
			return fmt.Errorf("rank %d: its index is out of range", rank)
		case p.Node == "" || len(p.Node) > MaxNodeName || len(p.Domain) > MaxNodeName:
			return fmt.Errorf("rank %d: the name of a node or domain takes 1 to %d bytes", rank, MaxNodeName)
		}
	}
	protected := make(map[int]bool)
	for i, s := range m.Sets {
		if err := m.checkSet(s, protected); err != nil {
			return fmt.Errorf("set %d: %w", i, err)
		}
	}
	if len(m.Sets) > 0 && len(protected) != len(m.Parts) {
		return fmt.Errorf("its sets protect %d ranks of %d", len(protected), len(m.Parts))
	}
	return nil
}

func (m *Manifest) checkSet(s Set, protected map[int]bool) error {
	n := len(s.Members)
	if n > MaxSetSize || s.Parity < 1 || s.Parity > MaxParity || s.Data < 1 || s.Data > n-s.Parity {
		return fmt.Errorf("%d members cannot have stripes of %d+%d blocks", n, s.Data, s.Parity)
	}
	for i, member := range s.Members {
		repeated := slices.ContainsFunc(s.Members[:i], func(o Member) bool { return o.Rank == member.Rank })
		if member.Rank < 0 || member.Rank >= len(m.Parts) || repeated || !member.Helper && protected[member.Rank] {
			return fmt.Errorf("rank %d is out of range, or repeated", member.Rank)
		}
		if !member.Helper {
			protected[member.Rank] = true
		}
		if err := m.checkBlob(member.Parity); err != nil {
			return err
		}
	}
	return nil
}

// plainName matches one element of a path that cannot lead anywhere else.
var plainName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9][a-z0-9.:-]{0,99}$`) })

func (m *Manifest) checkBlob(b Blob) error {
	if !plainName().MatchString(b.Path) || slices.Contains(ManifestFiles(), b.Path) {
		return fmt.Errorf("the path %.120q is not a plain name", b.Path)
	}
	if b.Checksum != CRC32C && b.Checksum != XXH3 {
		return fmt.Errorf("%w: this release of Railyard has no checksum %.40q", fault.ErrNewerFormat, b.Checksum)
	}
	if b.Offset < 0 || b.Offset > maxOffset || b.Size < 0 || b.Size > MaxBlocks*m.BlockSize {
		return fmt.Errorf("%s: %d bytes at %d are out of range", b.Path, b.Size, b.Offset)
	}
	return nil
}

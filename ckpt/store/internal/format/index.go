package format

import (
	"fmt"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
)

// Limits on a rank's files.
const (
	MaxFiles    = 1 << 20
	MaxName     = 4 << 10
	MaxMeta     = 64 << 10
	maxFileSize = MaxBlocks * MaxBlockSize
)

// The codecs.
const (
	// Raw bytes are stored as they are.
	Raw = "raw"
	// Zstd is one Zstandard frame, which gives at most MaxBlockSize bytes.
	Zstd = "zstd"
	// Shuffled is Zstd, for bytes that were first sorted by their places in words of 8.
	Shuffled = "shuffle8-zstd"
	// Base stores nothing. The bytes are those at the same place in the rank's file of the
	// same name, in the checkpoint's nearest base.
	Base = "base"
)

// An Index lists a rank's files.
type Index struct {
	Files []File `msgpack:"files"`
}

// A File is its segments, one after another.
type File struct {
	Name     string    `msgpack:"name"`
	Meta     []byte    `msgpack:"meta"`
	Segments []Segment `msgpack:"segments"`
}

// A Segment is Stored bytes at Offset in the rank's part, which Codec turns into Size bytes.
type Segment struct {
	Codec  string `msgpack:"codec"`
	Offset int64  `msgpack:"offset"`
	Stored int64  `msgpack:"stored"`
	Size   int64  `msgpack:"size"`
}

// Absorb makes a segment take in the one that follows it in a file, if one can stand for both.
func (s *Segment) Absorb(next Segment) bool {
	if s.Codec != next.Codec || s.Codec != Raw && s.Codec != Base || s.Offset+s.Stored != next.Offset {
		return false
	}
	s.Stored += next.Stored
	s.Size += next.Size
	return true
}

// check returns what is wrong with a segment of a part that has so many bytes before its index.
func (s Segment) check(before int64) error {
	var fits bool
	switch s.Codec {
	case Raw:
		fits = s.Stored == s.Size
	case Zstd, Shuffled:
		fits = s.Stored > 0 && s.Stored < s.Size && s.Size <= MaxBlockSize
	case Base:
		fits = s.Stored == 0 && s.Size <= maxFileSize
	default:
		return fmt.Errorf("%w: this release of Railyard has no codec %.40q", fault.ErrNewerFormat, s.Codec)
	}
	if !fits || s.Size <= 0 || s.Offset < 0 || s.Offset > before-s.Stored {
		return fault.Damaged("a segment is out of range")
	}
	return nil
}

// Size returns the length of the file.
func (f *File) Size() (size int64) {
	for _, s := range f.Segments {
		size += s.Size
	}
	return size
}

// Encode returns the index as it is stored.
func (x *Index) Encode() ([]byte, error) { return seal(indexMagic, x) }

// DecodeIndex reads the index of a part in which so many bytes come before it.
func DecodeIndex(data []byte, before int64) (*Index, error) {
	x, err := unseal[Index](indexMagic, data)
	if err != nil {
		return nil, err
	}
	if len(x.Files) > MaxFiles {
		return nil, fault.Damaged("it has %d files; the limit is %d", len(x.Files), MaxFiles)
	}
	seen := make(map[string]bool, len(x.Files))
	for _, f := range x.Files {
		if seen[f.Name] || len(f.Name) > MaxName || len(f.Meta) > MaxMeta {
			return nil, fault.Damaged("file %.80q is repeated, or its name or metadata is too long", f.Name)
		}
		seen[f.Name] = true
		var stored, size int64
		for _, s := range f.Segments {
			if err := s.check(before); err != nil {
				return nil, fmt.Errorf("file %.80q: %w", f.Name, err)
			}
			stored, size = stored+s.Stored, size+s.Size
			if stored > before || size > maxFileSize {
				return nil, fault.Damaged("file %.80q is too long", f.Name)
			}
		}
	}
	return x, nil
}

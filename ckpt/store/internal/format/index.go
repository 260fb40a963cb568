package format

import (
	"fmt"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
)

// Limits on a rank's files.
const (
	MaxFiles = 1 << 20
	MaxName  = 4 << 10
	MaxMeta  = 64 << 10
)

// Raw is the codec of a segment whose bytes are stored as they are.
const Raw = "raw"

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

// Extend adds raw bytes of the part to the end of the file.
func (f *File) Extend(offset, size int64) {
	if last := len(f.Segments) - 1; last >= 0 && f.Segments[last].Offset+f.Segments[last].Stored == offset {
		f.Segments[last].Stored += size
		f.Segments[last].Size += size
	} else if size > 0 {
		f.Segments = append(f.Segments, Segment{Raw, offset, size, size})
	}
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
		room := before
		for _, s := range f.Segments {
			if s.Codec != Raw {
				return nil, fmt.Errorf("file %.80q: %w: this release of Railyard has no codec %.40q", f.Name, fault.ErrNewerFormat, s.Codec)
			}
			if s.Size != s.Stored || s.Size <= 0 || s.Size > room || s.Offset < 0 || s.Offset > before-s.Size {
				return nil, fault.Damaged("file %.80q has a segment out of range", f.Name)
			}
			room -= s.Size
		}
	}
	return x, nil
}

package format

import (
	"fmt"

	"github.com/railyard-mpi/railyard/internal/wholefile"
)

// A Name is that of the directory of one copy of a checkpoint.
type Name struct{ ID, Token uint64 }

func (n Name) String() string { return fmt.Sprintf("ckpt-%08d-%016x", n.ID, n.Token) }

// ParseName reports whether text is exactly what some Name prints.
func ParseName(text string) (n Name, ok bool) {
	_, err := fmt.Sscanf(text, "ckpt-%d-%x", &n.ID, &n.Token)
	return n, err == nil && n.ID > 0 && n.ID <= maxID && n.String() == text
}

// ManifestFiles returns the two files that hold a manifest. Either commits a copy.
func ManifestFiles() []string { return []string{"manifest", "manifest.copy"} }

// PartFile returns the file in which a rank writes its part.
func PartFile(rank int) string { return fmt.Sprintf("rank-%d.data", rank) }

// ParityFile returns the file in which a rank keeps its parity for a set.
func ParityFile(rank, set int) string { return fmt.Sprintf("rank-%d.set-%d.parity", rank, set) }

// ContainerFile returns one of the files into which a flush packs the parts.
func ContainerFile(i int) string { return fmt.Sprintf("container-%d.data", i) }

// Escape makes one harmless element of a path out of any text.
func Escape(text string) string { return wholefile.Escape(text) }

package format

import (
	"crypto/sha256"
	"fmt"
	"strings"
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

// Escape makes one harmless element of a path out of any text. Different texts
// give different elements, and a usual host name stays as it is.
func Escape(text string) string {
	const longest = 200
	var b strings.Builder
	for i, c := range []byte(text) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || i > 0 && (c == '.' || c == '-') {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	switch {
	case text == "":
		return "%"
	case b.Len() > longest:
		return fmt.Sprintf("%s~%x", b.String()[:longest-40], digest(text))
	}
	return b.String()
}

func digest(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:16]
}

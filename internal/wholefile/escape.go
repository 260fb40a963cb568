package wholefile

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Escape makes one harmless element of a path out of any text. Different texts
// give different elements, and a usual host name stays as it is. Its results are
// stored, so none of this may change.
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

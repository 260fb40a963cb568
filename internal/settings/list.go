package settings

import (
	"fmt"
	"strings"
	"unicode"
)

// A list names either what to use or what to leave out. The empty list leaves
// out nothing.
type list struct {
	items []string // in lower case
	only  bool     // use the items and nothing else
}

// parseList reads "a,b", "^a,b" or "^a,^b". Spaces separate items as commas do.
func parseList(text string) (list, error) {
	rest, exclude := strings.CutPrefix(strings.TrimSpace(text), "^")
	var l list
	for item := range strings.FieldsFuncSeq(strings.ToLower(rest), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		item, marked := strings.CutPrefix(item, "^")
		if marked && !exclude {
			return list{}, fmt.Errorf("%q mixes two forms: list either those to use (a,b) or those to leave out (^a,b)", text)
		}
		if item != "" {
			l.items = append(l.items, item)
		}
	}
	l.only = !exclude && len(l.items) > 0
	return l, nil
}

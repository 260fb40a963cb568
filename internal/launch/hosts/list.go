package hosts

import (
	"fmt"
	"strings"
)

// Parse reads a list such as "a,me@b:4,[::1]:2". The number is the host's slots, and never a port.
func Parse(list string) ([]Host, error) {
	var m merger
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			return nil, fmt.Errorf("the host list %.80q has an empty name: write it like a,b:4", list)
		}
		e, err := parseEntry(item)
		if err == nil {
			err = m.add(e)
		}
		if err != nil {
			return nil, fmt.Errorf("host %.80q: %w", item, err)
		}
	}
	return m.hosts()
}

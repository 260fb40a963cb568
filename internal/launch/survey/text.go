package survey

import (
	"fmt"
	"strconv"
	"strings"
)

// String returns the report for a person to read.
func (r Report) String() string {
	var b strings.Builder
	for _, t := range r.Transports {
		fmt.Fprintf(&b, "%s: %s\n", t.Name, t.Summary)
		if t.Reason != "" {
			fmt.Fprintf(&b, "  not used: %s\n", t.Reason)
		}
		for _, rail := range t.Rails {
			fmt.Fprintf(&b, "  works: %s\n", rail.describe())
			for _, note := range rail.Notes {
				fmt.Fprintf(&b, "    %s\n", note)
			}
		}
		for _, s := range t.Settings {
			fmt.Fprintf(&b, "  setting: %s\n", s.describe())
		}
	}
	for i, route := range r.Routes {
		if i == 0 {
			b.WriteString("\n")
		}
		fmt.Fprintf(&b, "rank %d (node %s) to %s:\n", route.Rank, route.Node, ranges(route.Peers))
		for _, p := range route.Paths {
			fmt.Fprintf(&b, "  %s: %s\n", p.Rail, strings.TrimSuffix(p.Role+": "+p.Reason, ": "))
		}
	}
	return b.String()
}

func (s *Setting) describe() string {
	line := s.Flag + " " + asWord(s.Value)
	if s.Value != s.Default {
		line += " (default " + asWord(s.Default) + ")"
	}
	return strings.TrimSuffix(line+": "+s.Usage, ": ")
}

// asWord quotes a value that is not one word.
func asWord(value string) string {
	if len(strings.Fields(value)) != 1 {
		return strconv.Quote(value)
	}
	return value
}

func (r *Rail) describe() string {
	s := fmt.Sprintf("%s, priority %d", r.Name, r.Priority)
	if r.Confidential {
		s += ", private"
	} else {
		s += ", NOT private"
	}
	if r.EagerLimit == 0 {
		return s + ", remote memory only"
	}
	s += ", " + r.Delivery
	if r.Intact {
		s += ", intact"
	}
	return s + fmt.Sprintf(", eager to %d B, pipelined to %d B", r.EagerLimit, max(r.EagerLimit, r.PipelineLimit))
}

// ranges writes ascending ranks as in "0, 2-5".
func ranges(ranks []int) string {
	var parts []string
	for len(ranks) > 0 {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		part := strconv.Itoa(ranks[0])
		if n > 1 {
			part += "-" + strconv.Itoa(ranks[n-1])
		}
		parts, ranks = append(parts, part), ranks[n:]
	}
	return strings.Join(parts, ", ")
}

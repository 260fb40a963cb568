package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/btl"
)

// Self names the transport by which a rank reaches itself. It is always used.
const Self = "self"

// A Choice is a transport that a rank is to open.
type Choice struct {
	Transport btl.Transport
	// Named is true if the user asked for it by name.
	Named bool
	// Settings holds the values given for its own settings, by key.
	Settings map[string]string
}

// ChooseTransports returns those of the available transports that the settings
// select, in the order given. It also says, by name, why each of the others is left out.
func (s *Settings) ChooseTransports(available []btl.Transport) (chosen []Choice, leftOut map[string]string, err error) {
	l, err := parseList(s.Text(Transports))
	if err != nil {
		return nil, nil, s.Blame(Transports, err)
	}
	var known []string
	for _, t := range available {
		known = append(known, t.Name)
	}
	for _, name := range l.items {
		if !slices.Contains(known, name) {
			return nil, nil, s.Blame(Transports, fmt.Errorf("there is no transport %q in this program; it has %s",
				name, strings.Join(known, ", ")))
		}
	}

	leftOut = make(map[string]string)
	for _, t := range available {
		listed := slices.Contains(l.items, t.Name)
		named := l.only && listed
		byDefault := !l.only && !listed && !t.OptIn
		if !named && !byDefault && t.Name != Self {
			leftOut[t.Name] = s.whyLeftOut(l, listed)
			continue
		}
		own := make(map[string]string)
		for _, setting := range t.Settings {
			if text, ok := s.Lookup(Variable(t.Name, setting.Key)); ok {
				own[setting.Key] = text
			}
		}
		chosen = append(chosen, Choice{Transport: t, Named: named, Settings: own})
	}
	return chosen, leftOut, nil
}

// whyLeftOut explains why a transport is not chosen by l, which may have it listed.
func (s *Settings) whyLeftOut(l list, listed bool) string {
	variable := Variable(Transports)
	switch {
	case listed:
		return s.Source(variable) + " excludes it"
	case l.only:
		return s.Source(variable) + " does not name it"
	}
	return "it is used only when " + variable + " names it"
}

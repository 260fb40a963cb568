package hosts

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// A merger turns entries into hosts, each once, in the order of their first mention.
// The zero value is empty and ready.
type merger struct {
	order    []*tally
	known    map[identity]*tally
	excluded map[string]bool
	// slotEach is set once a name is repeated with no count, as PBS does.
	// Then a name that stands alone is one slot too.
	slotEach bool
}

// An identity includes the port, since two ports of one address may lead to two machines.
type identity struct {
	name string
	port int
}

// A tally is the sum of one host's entries.
type tally struct {
	entry
	bare int // the entries with no count
}

func canonical(name string) string {
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr.String()
	}
	return strings.ToLower(name)
}

func (m *merger) add(e entry) error {
	if m.known == nil {
		m.known, m.excluded = map[identity]*tally{}, map[string]bool{}
	}
	id := identity{canonical(e.Name), e.Port}
	if e.excluded {
		m.excluded[id.name] = true
		return nil
	}
	t := m.known[id]
	if t == nil {
		if len(m.order) == maxHosts {
			return fmt.Errorf("there are more than %d hosts, which is the limit", maxHosts)
		}
		t = &tally{entry: entry{Host: Host{Name: e.Name, Port: e.Port}}}
		m.known[id] = t
		m.order = append(m.order, t)
	}
	if e.counted {
		t.Slots += e.Slots
		t.counted = true
	} else {
		t.bare++
	}
	m.slotEach = m.slotEach || t.bare > 1
	if t.Slots+t.bare > maxSlots {
		return fmt.Errorf("%s has more than %d slots, which is the limit", t.Name, maxSlots)
	}
	if e.User == "" {
		return nil
	}
	return t.setUser(e.User)
}

func (m *merger) hosts() ([]Host, error) {
	if len(m.order) == 0 {
		return nil, errors.New("no host is named")
	}
	var hosts []Host
	for _, t := range m.order {
		h := t.Host
		if t.counted || m.slotEach {
			h.Slots += t.bare
		}
		if m.excluded[canonical(h.Name)] || t.counted && h.Slots == 0 {
			continue
		}
		hosts = append(hosts, h)
	}
	if len(hosts) == 0 {
		return nil, errors.New("every host is excluded or has 0 slots")
	}
	return hosts, nil
}

// Package hosts reads the hosts of a job from a list or a host file, and deals ranks to them.
package hosts

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxFileBytes = 16 << 20
	maxHosts     = 1 << 16
	maxSlots     = 1 << 20 // of one host
	maxPort      = 1<<16 - 1
)

// A Host is a machine that ssh can reach.
type Host struct {
	// Name is a host name, an alias in the user's ssh configuration, or an address with no brackets.
	Name string
	// User is "" for ssh's default.
	User string
	// Port is 0 for ssh's default.
	Port int
	// Slots is the most ranks that the host takes, or 0 if that was not stated.
	Slots int
}

// Names and users end up on ssh's command line, and through ProxyCommand in a shell.
// So these say what is allowed, and not what is known to be harmful.
var (
	plainName = regexp.MustCompile(`^\w[\w.-]{0,252}$`)
	plainUser = regexp.MustCompile(`^\w[\w.@-]{0,252}$`)
)

// Check reports whether the host is safe to give to ssh. All that Parse and ReadFile return are.
func (h Host) Check() error {
	if !plainName.MatchString(h.Name) && !isAddress(h.Name) {
		return fmt.Errorf("%.80q is not a host name: use an IP address, or up to 253 letters, digits, '_', '.' and '-' with no '.' or '-' first", h.Name)
	}
	if h.User != "" && !plainUser.MatchString(h.User) {
		return fmt.Errorf("%.80q is not a user name: use letters, digits, '_', '.', '@' and '-' with no '-' first, or set User in your ssh configuration", h.User)
	}
	if h.Port < 0 || h.Port > maxPort {
		return fmt.Errorf("%d is not a port: use 1 to %d", h.Port, maxPort)
	}
	return nil
}

func isAddress(s string) bool {
	addr, err := netip.ParseAddr(s)
	return err == nil && (addr.Zone() == "" || plainName.MatchString(addr.Zone()))
}

// String names the host in a message.
func (h Host) String() string {
	var s strings.Builder
	if h.User != "" {
		s.WriteString(h.User + "@")
	}
	s.WriteString(h.Name)
	if h.Port != 0 {
		s.WriteString(" port " + strconv.Itoa(h.Port))
	}
	return s.String()
}

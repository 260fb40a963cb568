package store

import (
	"fmt"
	"strconv"
	"strings"
)

// A Scheme says how a cached checkpoint is protected against the loss of
// failure domains. Where the job has too few domains for it, the store warns and
// uses the strongest that it can.
type Scheme string

// The schemes. "rs:K" is Reed-Solomon for K losses, from 1 to 8.
const (
	Single      Scheme = "single"  // no protection
	Partner     Scheme = "partner" // a whole copy in another domain: any one loss
	XOR         Scheme = "xor"     // parity: any one loss in each set
	ReedSolomon Scheme = "rs"      // any two losses in each set
)

const maxLosses = 8

// ParseScheme reads a scheme's name, forgiving letter case and spaces.
func ParseScheme(text string) (Scheme, error) {
	s := Scheme(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if s != Single && s.losses() == 0 {
		return "", fmt.Errorf("%q is no scheme: use single, partner, xor, rs, or rs:K with K from 1 to %d", text, maxLosses)
	}
	return s, nil
}

// losses returns how many members a set may lose, or 0 if s is no scheme.
func (s Scheme) losses() int {
	switch s {
	case Partner, XOR:
		return 1
	case ReedSolomon:
		return 2
	}
	count, ok := strings.CutPrefix(string(s), "rs:")
	if k, err := strconv.Atoi(count); ok && err == nil && k >= 1 && k <= maxLosses {
		return k
	}
	return 0
}

// limitedTo returns the strongest scheme up to s that so many domains allow.
func (s Scheme) limitedTo(domains int) Scheme {
	switch {
	case s.losses() < domains:
		return s
	case domains == 1:
		return Single
	case domains == 2:
		return XOR
	}
	return Scheme("rs:" + strconv.Itoa(domains-1))
}

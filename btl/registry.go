package btl

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
)

var registry struct {
	sync.Mutex
	transports []Transport
}

// Register makes a transport available to every job that this process starts
// later. A transport's package calls it from init, so that importing the
// package is enough. A bad or repeated declaration is reported by [Registered].
func Register(t Transport) {
	registry.Lock()
	defer registry.Unlock()
	registry.transports = append(registry.transports, t)
}

// Registered returns the registered transports in order of name, and the error
// of [Validate] for them.
func Registered() ([]Transport, error) {
	registry.Lock()
	all := slices.Clone(registry.transports)
	registry.Unlock()
	slices.SortStableFunc(all, func(a, b Transport) int { return cmp.Compare(a.Name, b.Name) })
	return all, Validate(all...)
}

var validName = regexp.MustCompile(`^[a-z][a-z0-9]*$`)

// Validate checks the declarations of transports that are to be used together.
// Its error names each transport at fault.
func Validate(transports ...Transport) error {
	var errs []error
	seen := make(map[string]bool)
	for _, t := range transports {
		var err error
		switch {
		case len(t.Name) > 32 || !validName.MatchString(t.Name):
			err = errors.New("a name is a lower-case letter and then up to 31 letters or digits")
		case seen[t.Name]:
			err = errors.New("two transports have this name")
		case t.Open == nil:
			err = errors.New("it has no Open function")
		default:
			_, err = ParseSettings(t.Settings, nil)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("transport %q: %w", t.Name, err))
		}
		seen[t.Name] = true
	}
	return errors.Join(errs...)
}

//go:build !linux

package descriptor

import "errors"

// Deafen works only on Linux.
func (Descriptor) Deafen() error { return errors.ErrUnsupported }

// Unused can tell only on Linux.
func (Descriptor) Unused() bool { return false }

//go:build !linux

package disk

import (
	"context"
	"errors"
)

// Warms reports whether Warm is of use in a directory.
func (Host) Warms(string) bool { return false }

// Warm is only for Linux.
func (Host) Warm(context.Context, string, int64) error { return errors.ErrUnsupported }

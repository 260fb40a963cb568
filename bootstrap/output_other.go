//go:build !linux

package bootstrap

import "context"

// awaitRead returns at once, since the writer of a pipe cannot see into it here.
func awaitRead(context.Context, int) {}

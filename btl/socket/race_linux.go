//go:build race

package socket

import "go.uber.org/atomic"

// wire shows the race detector that a write comes before the read that sees it,
// as package syscall does for its own calls.
var wire atomic.Uint32

func raceRelease() { wire.Inc() }
func raceAcquire() { wire.Load() }

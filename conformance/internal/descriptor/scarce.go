package descriptor

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Scarcely calls f while this process can open only so many more descriptors.
func Scarcely(spare int, f func()) error {
	var usual unix.Rlimit
	open, err := Open()
	if err = errors.Join(err, unix.Getrlimit(unix.RLIMIT_NOFILE, &usual)); err != nil {
		return err
	}
	// The limit is on the numbers, so it is the lowest that has enough free ones below it.
	taken := make(map[int]bool)
	for _, d := range open {
		taken[d.Number] = true
	}
	lowered := unix.Rlimit{Max: usual.Max}
	for ; spare > 0; lowered.Cur++ {
		if !taken[int(lowered.Cur)] {
			spare--
		}
	}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &lowered); err != nil {
		return err
	}
	defer unix.Setrlimit(unix.RLIMIT_NOFILE, &usual) //nolint:errcheck // the process had this limit a moment ago
	f()
	return nil
}

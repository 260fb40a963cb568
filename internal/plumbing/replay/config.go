package replay

import (
	"errors"
	"time"
)

// ErrImpossible is in the reason for which a job must start again from its checkpoint.
var ErrImpossible = errors.New("replay is not possible")

// Config turns replay on. Every rank of the job must have one.
type Config struct {
	// Memory is the most bytes of the heap for the log of sent messages. The
	// rest lies in files of Dir that have no names.
	Memory int
	Dir    string
	// Patience, unless it is 0, bounds the wait for a replacement, and a
	// replacement's wait for a message that its first incarnation had. To the second is
	// added twice the time that the first incarnation may have spent computing.
	Patience time.Duration
	// GiveUp must end the job. It is called at most once, in a goroutine of its
	// own, with an error that wraps ErrImpossible. No logged message leaves after that.
	GiveUp func(why error)
}

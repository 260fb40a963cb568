package errs

import (
	"errors"
	"os"
	"testing"

	"github.com/railyard-mpi/railyard/internal/encoding/cause"
)

func TestAnErrorHasOneCauseAndSaysWhatIsWrong(t *testing.T) {
	causes := []error{
		ErrInvalid, ErrType, ErrUnreachable, ErrPeerFailed, ErrPeerClosed, ErrClosed, ErrGivenUp, ErrCancelled, ErrDetached,
		os.ErrInvalid, // it has the text of ErrInvalid
	}
	for _, c := range []struct {
		err, cause error
		text       string
	}{
		{Invalid("the tag %d is %s", -1, "100% wrong"), ErrInvalid, "invalid argument: the tag -1 is 100% wrong"},
		{Left(3), ErrPeerClosed, "peer closed: rank 3 has left the job"},
	} {
		if c.err.Error() != c.text {
			t.Errorf("got %q, want %q", c.err, c.text)
		}
		onAnotherRank := cause.Pack(c.err).Unpack()
		for _, target := range causes {
			want := errors.Is(c.cause, target)
			if errors.Is(c.err, target) != want || errors.Is(onAnotherRank, target) != want {
				t.Errorf("errors.Is(%q, %q) should be %v on every rank", c.err, target, want)
			}
		}
	}
}

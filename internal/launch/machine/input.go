package machine

import (
	"errors"
	"io"
	"os"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// errInputLost keeps a rank 0 that has moved here from going on with no parameters.
var errInputLost = errors.New("rank 0 has read standard input that its present launcher does not have: give each launcher the same, or have the program read a file")

// checkFile is for an input that rank 0 is handed.
func (r *Run) checkFile(f *os.File) error {
	info, err := f.Stat()
	switch {
	case err == nil && info.Mode().IsRegular() && info.Size() > 0:
		r.Loop.Do(func() { r.Report(protocol.Fed{}) })
	case r.plan.History.Fed:
		return errInputLost
	}
	return nil
}

// forward feeds rank 0 an input that it cannot be handed: a Go reader, a tape, or a
// terminal, which stops a background process group that reads it.
func (r *Run) forward(to *end, from io.Reader) {
	fed := &noticed{Reader: from, first: func() { r.Loop.Do(func() { r.Report(protocol.Fed{}) }) }}
	n, err := io.Copy(struct{ io.Writer }{to}, fed) // A rank need not read it all.
	if n == 0 && err == nil && r.plan.History.Fed || errors.Is(err, io.ErrUnexpectedEOF) {
		r.Loop.Do(func() { r.Report(protocol.Interrupt{Failure: protocol.Failed(1, errInputLost)}) })
		<-r.released // so that the rank does not take this for the end of its input
	}
	to.Close()
}

// A noticed reader calls first when something is first read from it.
type noticed struct {
	io.Reader
	first func()
}

func (c *noticed) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if n > 0 && c.first != nil {
		c.first()
		c.first = nil
	}
	return n, err
}

package launch

import (
	"os"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/trace"
)

// A timeline is the file of --trace. It is left as it is until its launcher's root starts ranks,
// since one that never does may share the file with the job's true root.
type timeline struct {
	*trace.Writer
	file  *os.File
	begun bool
}

func openTimeline(path string) (*timeline, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	return &timeline{Writer: trace.NewWriter(file), file: file}, nil
}

// begin does nothing to a nil timeline.
func (t *timeline) begin() {
	if t != nil {
		_ = t.file.Truncate(0) // it may be a pipe
		t.begun = true
	}
}

// closeTimeline completes a timeline, if there is one, and returns the job's failure.
func (l *launcher) closeTimeline(t *timeline, f *Failure) *Failure {
	if t == nil {
		return f
	}
	var (
		lost uint64
		err  error
	)
	if t.begun {
		lost, err = t.Close()
	}
	if closing := t.file.Close(); err == nil {
		err = closing
	}
	switch {
	case err != nil && f == nil:
		return protocol.Failedf("the trace cannot be written: %w", err)
	case err != nil:
		l.say("the trace cannot be written: %v", err)
	case lost > 0:
		l.say("the trace lacks %d events, which came faster than they could be written", lost)
	}
	return f
}

package launch

import (
	"context"
	"fmt"
	"os"

	"github.com/railyard-mpi/railyard/internal/trace"
)

// runTraced is runWithRestarts, with a timeline if one is wanted. That is whole however the
// job ends, unless the launcher is killed.
func runTraced(ctx context.Context, c *Config, p *program, g *guard) *Failure {
	if c.Trace == "" {
		return runWithRestarts(ctx, c, p, g, nil)
	}
	file, err := os.Create(c.Trace)
	if err != nil {
		return failed(1, fmt.Errorf("the trace cannot be written: %w", err))
	}
	timeline := trace.NewWriter(file)
	f := runWithRestarts(ctx, c, p, g, timeline)
	lost, err := timeline.Close()
	if closing := file.Close(); err == nil {
		err = closing
	}
	switch {
	case err != nil && f == nil:
		return failed(1, fmt.Errorf("the trace cannot be written: %w", err))
	case err != nil:
		fmt.Fprintln(c.Stderr, "railyard: the trace cannot be written:", err)
	case lost > 0:
		fmt.Fprintf(c.Stderr, "railyard: the trace lacks %d events, which came faster than they could be written\n", lost)
	}
	return f
}

// traced takes a batch of a rank's events. Any goroutine may call it.
func (j *job) traced(r *rank, batch []byte) {
	if j.timeline != nil {
		// What is left of a malformed batch is only missing from the picture.
		_ = j.timeline.Add(trace.Source{Start: j.restarts, Rank: r.number, Incarnation: r.incarnation}, batch)
	}
}

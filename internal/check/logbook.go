package check

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/internal/settings"
)

// maxLogLines bounds what the report keeps of one rank's log of one runtime.
const maxLogLines = 200

// A logbook keeps a runtime's log for the report. It is safe for use by many goroutines.
type logbook struct {
	level slog.Level

	mu      sync.Mutex
	kept    []string
	dropped int
	closed  time.Time
}

// newLogbook returns a logbook for warnings and errors, and for more if the user's log level asks for it.
func newLogbook(env []string) *logbook {
	asked, _ := environment(env).Lookup(settings.Variable(settings.Log))
	var level slog.Level
	if level.UnmarshalText([]byte(strings.TrimSpace(asked))) != nil {
		level = slog.LevelWarn
	}
	return &logbook{level: min(level, slog.LevelWarn)}
}

func (l *logbook) handler() slog.Handler {
	return logHandler{slog.NewTextHandler(l, &slog.HandlerOptions{Level: l.level}), l}
}

// Write takes one line.
func (l *logbook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.kept) < maxLogLines {
		l.kept = append(l.kept, strings.TrimSpace(string(line)))
	} else {
		l.dropped++
	}
	return len(line), nil
}

// close leaves out what happens from now on. Earlier records may still be in the runtime's queue, and are kept.
func (l *logbook) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = time.Now()
}

func (l *logbook) covers(t time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed.IsZero() || t.Before(l.closed)
}

func (l *logbook) lines() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := slices.Clone(l.kept)
	if l.dropped > 0 {
		lines = append(lines, fmt.Sprintf("and %d more lines", l.dropped))
	}
	return lines
}

// A logHandler passes on the records that its logbook covers.
type logHandler struct {
	slog.Handler
	book *logbook
}

func (h logHandler) Handle(ctx context.Context, r slog.Record) error {
	if !h.book.covers(r.Time) {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.Handler.WithAttrs(attrs), h.book}
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return logHandler{h.Handler.WithGroup(name), h.book}
}

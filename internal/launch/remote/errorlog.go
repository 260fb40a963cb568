package remote

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"unicode"
)

const (
	maxLine    = 64 << 10 // a longer one is broken
	lastLines  = 3
	quotedLine = 400
)

// An errorLog is a session's stderr. It keeps the last lines for an error to quote, and passes on
// those that follow the run marker. The script writes that here too, as the two streams have no common order.
type errorLog struct {
	out   io.Writer
	outMu *sync.Mutex

	mu      sync.Mutex
	partial []byte
	last    []string
	passing bool
	closed  bool
}

func (l *errorLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return len(p), nil
	}
	for piece := range bytes.Lines(p) {
		l.partial = append(l.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(l.partial) >= maxLine {
			l.endLine()
		}
	}
	return len(p), nil
}

func (l *errorLog) endLine() {
	line := strings.TrimRight(string(l.partial), "\r\n")
	l.partial = l.partial[:0]
	if mark, ok := strings.CutPrefix(line, markerPrefix); ok && !l.passing {
		l.last, l.passing = nil, mark == markRun
		return
	}
	if l.passing && l.out != nil {
		l.outMu.Lock()
		_, _ = io.WriteString(l.out, line+"\n")
		l.outMu.Unlock()
	}
	words := strings.FieldsFunc(line[:min(len(line), quotedLine)], func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	if len(words) > 0 {
		l.last = append(l.last[max(0, len(l.last)-lastLines+1):], strings.Join(words, " "))
	}
}

// close returns the last words, on one line. Later writes are dropped.
func (l *errorLog) close() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.partial) > 0 {
		l.endLine()
	}
	l.closed = true
	return strings.Join(l.last, "; ")
}

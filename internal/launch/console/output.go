// Package console is a launcher's standard streams, as its ranks share them.
package console

import (
	"bytes"
	"io"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"
)

const (
	// maxLine is the length of the longest line that is sure to stay whole.
	maxLine = 1 << 20
	// A stream's buffer starts at minBuffer, and grows to busyBuffer if reads fill it.
	minBuffer, busyBuffer = 512, 64 << 10
	// promptDelay is the silence after which half a line is taken for a prompt.
	promptDelay = 50 * time.Millisecond
)

// A Source is one stream of one rank.
type Source struct {
	// Tag starts each line.
	Tag []byte
	// Prompts is true if a user may be waiting to see half a line.
	Prompts bool
}

// A Sink is the launcher's standard output or error. No line of it holds text of
// two sources: when one writes while another's line is unfinished, that line is
// ended first. Untagged text is otherwise unchanged, so binary output from one
// rank stays intact.
type Sink struct {
	*page
	w      io.Writer
	failed func(error)
	broken bool
}

// A page is where output appears. Two sinks may share one.
type page struct {
	mu sync.Mutex
	// open is the source whose line is unfinished, if any.
	open *Source
	// returned is true if that line ends in a carriage return.
	returned bool
	scratch  []byte
}

// NewSinks returns sinks that report their first error, and then discard.
func NewSinks(stdout, stderr io.Writer, failed func(error)) (out, err *Sink) {
	out = &Sink{page: new(page), w: stdout, failed: failed}
	err = &Sink{page: new(page), w: stderr, failed: failed}
	if samePlace(stdout, stderr) {
		err.page = out.page
	}
	return out, err
}

func samePlace(a, b io.Writer) bool {
	fileA, okA := a.(*os.File)
	fileB, okB := b.(*os.File)
	if !okA || !okB {
		return !reflect.ValueOf(a).Comparable() || a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// CopyLines passes r on in whole lines, until it ends. A carriage return ends a
// line too, so that a progress display moves.
func (s *Sink) CopyLines(r io.Reader, from *Source) {
	var (
		mu   sync.Mutex // shared with the prompt timer
		held []byte
	)
	flush := func() {
		mu.Lock()
		defer mu.Unlock()
		s.Write(from, held)
		held = nil
	}
	defer flush()
	var prompt *time.Timer
	if from.Prompts {
		prompt = time.AfterFunc(promptDelay, flush)
		defer prompt.Stop()
	}
	for buffer := make([]byte, minBuffer); ; {
		n, err := r.Read(buffer)
		if err != nil {
			return
		}
		mu.Lock()
		whole := bytes.LastIndexAny(buffer[:n], "\r\n") + 1
		if whole == 0 && len(held)+n > maxLine {
			whole = n
		}
		if whole > 0 {
			held = append(held, buffer[:whole]...)
			s.Write(from, held)
			held = held[:0]
		}
		held = append(held, buffer[whole:n]...)
		mu.Unlock()
		if prompt != nil {
			prompt.Reset(promptDelay)
		}
		if n == len(buffer) && n < busyBuffer {
			buffer = slices.Repeat(buffer, 2)
		}
	}
}

// Write writes text of a source, and returns when it is out.
func (s *Sink) Write(from *Source, text []byte) {
	if len(text) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	out := s.scratch[:0]
	if s.open != nil && s.open != from {
		out, s.open = append(out, '\n'), nil
	}
	for len(text) > 0 {
		n := len(text)
		if i := bytes.IndexAny(text, "\r\n"); from.Tag != nil && i >= 0 {
			n = i + 1
		}
		if s.open == nil || s.returned && text[0] != '\n' {
			out = append(out, from.Tag...)
		}
		out = append(out, text[:n]...)
		s.open, s.returned = from, text[n-1] == '\r'
		if text[n-1] == '\n' {
			s.open = nil
		}
		text = text[n:]
	}
	s.scratch = out
	s.emit(out)
}

// EndLine ends an unfinished line.
func (s *Sink) EndLine() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open != nil {
		s.open = nil
		_, _ = s.w.Write([]byte{'\n'}) // the job has failed already
	}
}

// emit writes text. The caller holds mu.
func (s *Sink) emit(text []byte) {
	if s.broken {
		return
	}
	if _, err := s.w.Write(text); err != nil {
		s.broken = true
		s.failed(err)
	}
}

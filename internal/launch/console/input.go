package console

import (
	"io"
	"os"
	"sync"
)

// MaxTape is how much of an input that cannot be rewound is kept to be read again.
const MaxTape = 64 << 20

// An Input is the job's standard input. Every process of rank 0 gets it from its beginning:
// one that is started again would otherwise go on with no parameters, or with the wrong ones.
type Input struct {
	// file, unless it is nil, is handed to the rank, after a seek to start if that is not negative.
	file  *os.File
	start int64
	// source, unless it is nil, is forwarded instead.
	source io.Reader
	tape   *tape // of the source, if the job may start rank 0 again
	// terminal is true if a user may be typing it.
	terminal bool
}

// NewInput reads nothing once done is closed.
func NewInput(from io.Reader, again bool, done <-chan struct{}) *Input {
	in := &Input{source: from}
	if f, ok := from.(*os.File); ok {
		start, err := f.Seek(0, io.SeekCurrent)
		if !IsTerminal(f) && (err == nil || !again) {
			if err != nil {
				start = -1
			}
			return &Input{file: f, start: start}
		}
		in.source, in.terminal = terminal{int(f.Fd()), done}, IsTerminal(f)
	}
	if again && from != nil {
		in.tape = &tape{source: in.source}
	}
	return in
}

// Rewind returns the input for another process: a file, or a reader, or neither.
func (in *Input) Rewind() (*os.File, io.Reader, error) {
	switch {
	case in.tape != nil:
		return nil, &playback{tape: in.tape}, nil
	case in.file != nil && in.start >= 0:
		_, err := in.file.Seek(in.start, io.SeekStart)
		return in.file, nil, err
	}
	return in.file, in.source, nil
}

// Drain reads a pipe to its end, for a launcher without rank 0 whose writer would otherwise wait for it.
// What a later rank 0 could be given is kept.
func (in *Input) Drain() {
	switch {
	case in.tape != nil && !in.terminal:
		_, _ = io.Copy(io.Discard, &playback{tape: in.tape})
	case in.file != nil && in.start < 0:
		_, _ = io.Copy(io.Discard, in.file)
	}
}

// Typed reports whether the input is a terminal.
func (in *Input) Typed() bool { return in.terminal }

// Spent reports whether rank 0 has read more than another process could be given.
func (in *Input) Spent() bool {
	if in.tape == nil {
		return false
	}
	in.tape.mu.Lock()
	defer in.tape.mu.Unlock()
	return in.tape.dropped > 0
}

// A tape is what has been read from a source.
type tape struct {
	source  io.Reader
	reading sync.Mutex // held while waiting for the source

	mu      sync.Mutex
	data    []byte
	dropped int // how many bytes came before data, once there have been too many to keep
	err     error
}

// A playback reads a tape, and then goes on with its source. The reader for a process that
// has died may still be waiting for that, so it too leaves what comes on the tape.
type playback struct {
	*tape
	at int
}

func (p *playback) Read(into []byte) (int, error) {
	if n, err := p.replay(into); n > 0 || err != nil {
		return n, err
	}
	p.reading.Lock()
	defer p.reading.Unlock()
	if n, err := p.replay(into); n > 0 || err != nil {
		return n, err
	}
	n, err := p.source.Read(into)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dropped > 0 || len(p.data)+n > MaxTape {
		p.dropped, p.data = p.dropped+len(p.data), nil
	}
	p.data, p.err = append(p.data, into[:n]...), err
	p.at += n
	return n, err
}

func (p *playback) replay(into []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch at := p.at - p.dropped; {
	case at < 0:
		return 0, io.ErrUnexpectedEOF
	case at < len(p.data):
		n := copy(into, p.data[at:])
		p.at += n
		return n, nil
	}
	return 0, p.err
}

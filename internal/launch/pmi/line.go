// Package pmi speaks version 1 of the Process Management Interface, by which
// Slurm, Hydra, Flux and railyard run start a job: lines of key=value words over
// an inherited socket, each request followed by its answer.
package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Variables that a launcher sets for each rank.
const (
	FDVariable   = "PMI_FD"
	RankVariable = "PMI_RANK"
	SizeVariable = "PMI_SIZE"
)

// maxLine is the length of the longest line that is read.
const maxLine = 4096

// A Line is a request or an answer. Its "cmd" says which.
type Line map[string]string

// A Reader reads lines.
type Reader struct{ r *bufio.Reader }

// NewReader returns a Reader of r.
func NewReader(r io.Reader) Reader { return Reader{bufio.NewReaderSize(r, maxLine)} }

// Read returns the next line. Words without "=", which launchers leave in their
// messages, continue the value before them.
func (r Reader) Read() (Line, error) {
	text, err := r.r.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, fmt.Errorf("a PMI line is longer than %d bytes", maxLine)
	}
	if err != nil {
		return nil, err
	}
	line, last := Line{}, ""
	for word := range strings.FieldsSeq(string(text)) {
		if key, value, ok := strings.Cut(word, "="); ok {
			line[key], last = value, key
		} else if last != "" {
			line[last] += " " + word
		}
	}
	if line["cmd"] == "" {
		return nil, fmt.Errorf("%.60q is not a PMI-1 line", text)
	}
	return line, nil
}

package mpi_test

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualOfWindowsShowsCodeThatRuns(t *testing.T) {
	manual, err := os.ReadFile("../docs/windows.md")
	examples, err2 := os.ReadFile("window_example_test.go")
	expectCause(t, errors.Join(err, err2), nil)
	bare := func(code []byte) string { return strings.Join(strings.Fields(string(code)), " ") }
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(manual, -1)
	expectEqual(t, len(blocks), 3)
	for _, block := range blocks {
		if !strings.Contains(bare(examples), bare(block[1])) {
			t.Errorf("no example contains:\n%s", block[1])
		}
	}
}

package plainstore

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A Listing has the instructions of each function, by its full name.
type Listing map[string][]Instruction

// An Instruction is one line of the compiler's assembly listing.
type Instruction struct {
	File, Line string // its source; for inlined code, that of the innermost function
	Op, Args   string
}

func (in Instruction) String() string { return in.Op + " " + in.Args + " at " + in.place() }

func (in Instruction) place() string { return filepath.Base(in.File) + ":" + in.Line }

// Writes reports whether the instruction stores to memory that other goroutines could see.
func (in Instruction) Writes() bool {
	if onlyCompares.MatchString(in.Op) {
		return false
	}
	operands := in.operands()
	return len(operands) > 0 && isShared(operands[len(operands)-1])
}

// Reads reports whether the instruction loads from such memory, and does not store to it.
func (in Instruction) Reads() bool {
	for _, operand := range in.operands() {
		if isShared(operand) {
			return !in.Writes()
		}
	}
	return false
}

func (in Instruction) operands() []string {
	if noAccess.MatchString(in.Op) {
		return nil
	}
	return strings.Split(in.Args, ", ")
}

var (
	// TESTB AL, (reg) is a check for nil, which uses no value.
	noAccess     = regexp.MustCompile(`^(TEXT|FUNCDATA|PCDATA|CALL|JMP|RET|LEA.|NOP.?|TESTB)$`)
	onlyCompares = regexp.MustCompile(`^(CMP[BWLQ]|TEST[WLQ]|BT[WLQ])$`)
	// The stack is the goroutine's own, and so is what R14 points to on amd64.
	private = regexp.MustCompile(`\((R?SP|FP|R14)\)`)
	line    = regexp.MustCompile(`^\t0x[0-9a-f]+ \d+ \((.*?)(?::(\d+)(?:\[.*\])?)?\)\t(\S+)\t?(.*)`)
)

func isShared(operand string) bool {
	return strings.HasSuffix(operand, ")") && !strings.HasPrefix(operand, "$") && !private.MatchString(operand)
}

// Compile builds the packages that match a pattern as they are shipped for Linux, whatever
// flags the test itself was built with. The files in replace are given other text.
func Compile(t *testing.T, goarch, pattern string, replace map[string]string) Listing {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "build", "-gcflags=-S", "-overlay", overlay(t, replace), pattern)
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+goarch, "CGO_ENABLED=", "GOFLAGS=")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out[max(0, len(out)-2000):])
	}
	listing := parse(string(out))
	listing.watchSources()
	return listing
}

// overlay writes the file for the flag -overlay, and returns its path.
func overlay(t *testing.T, replace map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	write := func(name string, text []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	paths := make(map[string]string)
	for file, text := range replace {
		paths[absolute(t, file)] = write(fmt.Sprint(len(paths), ".go"), []byte(text))
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{paths})
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", text)
}

func parse(text string) Listing {
	listing := make(Listing)
	var function string
	for row := range strings.Lines(text) {
		if name, _, ok := strings.Cut(row, " STEXT"); ok {
			function = name
		} else if m := line.FindStringSubmatch(row); m != nil {
			listing[function] = append(listing[function], Instruction{File: m[1], Line: m[2], Op: m[3], Args: m[4]})
		}
	}
	return listing
}

// watchSources looks at each file of source. That tells go test not to use a cached result
// once one of them has changed.
func (l Listing) watchSources() {
	seen := make(map[string]bool)
	for _, code := range l {
		for _, in := range code {
			if !seen[in.File] {
				seen[in.File] = true
				_, _ = os.Stat(in.File)
			}
		}
	}
}

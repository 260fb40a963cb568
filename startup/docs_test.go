package startup_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Each of the sources has tests that run it.
func TestTheManualShowsTheRealCode(t *testing.T) {
	read := func(pattern string) (all string) {
		paths, err := filepath.Glob(filepath.Join("..", pattern))
		expect(t, err, nil)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			expect(t, err, nil)
			all += string(text)
		}
		return all
	}
	sources := read("examples/pmlonly/*.go") + read("examples/snapshot/*.go") + read("examples/bmlonly/*.go") + read("startup/example_test.go")
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("docs/embedding.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the manual shows no code")
	}
	for _, block := range blocks {
		if !strings.Contains(sources, block[1]) {
			t.Errorf("no example contains:\n%s", block[1])
		}
	}
}

package compress_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheGuideShowsAllOfTheCode(t *testing.T) {
	guide, err := os.ReadFile("../../docs/writing-a-transport.md")
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile("compress.go")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(guide), "\n## A wrapper\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var shown []string
	for _, block := range regexp.MustCompile("(?si)```go\n(.*?)```").FindAllStringSubmatch(section, -1) {
		shown = append(shown, block[1])
	}
	_, want, _ := strings.Cut(string(source), "\n)\n\n") // all that follows the imports
	if got := strings.Join(shown, "\n"); got != want || want == "" {
		t.Errorf("the guide shows:\n%s\nand the code is:\n%s", got, want)
	}
}

package conformance_test

import (
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/conformance"
)

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestReferenceListsEveryCase(t *testing.T) {
	reference, manual := readFile(t, "docs/transport-contract.md"), readFile(t, "docs/conformance.md")
	known := make(map[string]bool)
	for _, c := range conformance.Cases() {
		if known[c.ID] {
			t.Errorf("two cases are %s", c.ID)
		}
		known[c.ID] = true
		group, name := path.Split(c.ID)
		if !strings.Contains(manual, "| `"+strings.TrimSuffix(group, "/")+"` |") {
			t.Errorf("the manual has no row for the group of %s", c.ID)
		}
		// The contract's citations are held to package btl by their own test.
		want := "`" + c.ID + "`"
		if group != "contract/" {
			want = "| `" + name + "` | " + c.Cites + " |"
		}
		if !strings.Contains(reference, want) {
			t.Errorf("the reference lacks %s", want)
		}
	}
	for _, id := range regexp.MustCompile("`contract/[a-z-]+`").FindAllString(reference+manual, -1) {
		if !known[strings.Trim(id, "`")] {
			t.Errorf("the docs name %s, which is no case", id)
		}
	}
}

func TestDocsShowTheRealCode(t *testing.T) {
	var sources string
	for _, name := range []string{"udp/udp.go", "udp/conformance_test.go", "udp/conform/main.go", "udp/heat/main.go", "unixsock/unixsock.go", "compress/compress.go"} {
		sources += readFile(t, "examples/"+name)
	}
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(readFile(t, "docs/writing-a-transport.md")+readFile(t, "docs/conformance.md"), -1)
	var shown string
	for _, block := range blocks {
		shown += block[1]
		if !strings.Contains(sources, block[1]) {
			t.Errorf("no example contains:\n%s", block[1])
		}
	}
	for _, declaration := range regexp.MustCompile(`(?m)^(func|type) .*`).FindAllString(readFile(t, "examples/udp/udp.go")+readFile(t, "examples/compress/compress.go"), -1) {
		if !strings.Contains(shown, declaration) {
			t.Errorf("the guide leaves out %s", declaration)
		}
	}
}

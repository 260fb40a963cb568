package plainstore

import (
	"os"
	"strings"
	"testing"
)

const atomicPublish = `package box

import "sync/atomic"

func publish(word *uint64) { atomic.StoreUint64(word, 1) }
`

// Each fault is planted in the plain build alone, as a compiler's would be.
func TestWhatACompilerCouldBreakIsFound(t *testing.T) {
	t.Chdir("testdata/box")
	source, err := os.ReadFile("box.go")
	if err != nil {
		t.Fatal(err)
	}
	const (
		store   = "\n//line box.go:7\nb.value = value"
		load    = "\n//line box.go:8\nseen = b.seen"
		publish = "\npublish(&b.full)"
	)
	opening, _, _ := strings.Cut(string(source), "\n\tb.value")
	atomic := Compile(t, "amd64", ".", map[string]string{"publish.go": atomicPublish})
	for _, c := range []struct{ name, body, want string }{
		{"nothing", store + load + publish, ""},
		{"a late store", load + publish + store, `after 1 of its 1 publishing stores: it has ["store at box.go:7"]`},
		{"a late load", store + publish + load, "after 1 of its 1 publishing stores: it has a load at box.go:8"},
		{"a dropped store", load + publish, `where the atomic build has ["store at box.go:7"]`},
		{"a dropped publication", store + load, "0 plain stores in the place of 1"},
	} {
		plain := Compile(t, "amd64", ".", map[string]string{"box.go": opening + c.body + "\nreturn seen }"})
		got := strings.Join(compare(plain, atomic, absolute(t, "publish.go")), "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: the report is %q, want %q", c.name, got, c.want)
		}
	}
}

package api

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// release is a module: an internal package, and then a public one.
const release = `package team
type Group interface { Rank() int; Start() Transfer }
type Transfer interface { Wait() error }
type Plan struct { Size int }
func Unused() {}

package lib
import "m/internal/team"
type Group = team.Group
type Plan = team.Plan
const Limit = 4
var ErrLost error
type Number interface { ~int | ~float64 }
func Send[T any](buf []T, done func(err error), tags ...int) error { return nil }
func Events() <-chan Status { return nil }
type Status struct { base; Count int "json" }
type base struct { Tag int; *base }
func (Status) String() string { return "" }
func (*base) Reset() {}
type Sealed interface { Poll(); sealed() }
type Kind uint8
`

type oneImport struct{ *types.Package }

func (i oneImport) Import(string) (*types.Package, error) { return i.Package, nil }

func describe(t *testing.T, source string) []string {
	t.Helper()
	var pkg *types.Package
	for i, text := range strings.Split(source, "\n\n") {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "", text, 0)
		if err != nil {
			t.Fatal(err)
		}
		cfg := types.Config{Importer: oneImport{pkg}}
		if pkg, err = cfg.Check([]string{"m/internal/" + file.Name.Name, "m/lib"}[i], files, []*ast.File{file}, nil); err != nil {
			t.Fatal(err)
		}
	}
	return Describe("m", []*types.Package{pkg})
}

func TestOnlyABreakLosesALine(t *testing.T) {
	record := strings.Join(describe(t, release), "\r\n")
	for _, c := range []struct{ name, old, new, lost string }{
		{"a function is added", "const Limit", "func Recv() {}; const Limit", ""},
		{"a field is added", "{ base;", "{ Sources []int; base;", ""},
		{"a method is added", "const Limit", "func (Kind) String() string { return `` }; const Limit", ""},
		{"a sealed interface grows", "Poll();", "Poll(); Arm();", ""},
		{"parameters are renamed", "[T any](buf []T, done func(err error)", "[E any](data []E, then func(error)", ""},
		{"an internal name goes", "func Unused() {}", "func unused() {}", ""},
		{"an internal type is made public", "type Plan = team.Plan", "type Plan struct { Size int }", ""},

		{"a variable goes", "ErrLost", "errLost", "lib.ErrLost var error"},
		{"a constant changes", "= 4", "= 5", "lib.Limit const untyped int = 4"},
		{"a parameter changes", "tags ...int", "tags []int", "lib.Send func[$0 any]([]$0, func(error), ...int) error"},
		{"a type parameter is narrowed", "[T any]", "[T Number]", "lib.Send func[$0 any]([]$0, func(error), ...int) error"},
		{"a constraint is narrowed", "~int |", "int |", "lib.Number type interface{~int | ~float64}"},
		{"a channel is turned", "<-chan", "chan<-", "lib.Events func() <-chan lib.Status"},
		{"a type is widened", "uint8", "uint16", "lib.Kind type uint8"},
		{"a field's tag changes", `"json"`, `"xml"`, "lib.Status.Count field int json"},
		{"a promoted field goes", "Tag int", "tag int", "lib.Status.Tag field int"},
		{"a method needs a pointer", "(Status) String", "(*Status) String", "lib.Status.String method() string"},
		{"a sealed interface shrinks", "Poll();", "", "lib.Sealed.Poll method()"},
		{"a field of an alias changes", "Size int", "Size int64", "lib.Plan.Size field int"},
		{"an alias's interface grows", "Rank() int;", "Rank() int; Size() int;", "lib.Group type interface of exactly Rank, Start"},
		{"an interface is sealed", "Rank() int;", "Rank() int; seal();", "lib.Group type interface of exactly Rank, Start"},
		{"an unnamed result changes", "Wait() error", "Wait() bool", "internal/team.Transfer.Wait method() error"},
	} {
		if !strings.Contains(release, c.old) {
			t.Fatalf("%s: the release has no %q", c.name, c.old)
		}
		present := describe(t, strings.Replace(release, c.old, c.new, 1))
		if lost := strings.Join(Broken(record, present), "\n"); lost != c.lost {
			t.Errorf("%s: it loses %q, and not %q", c.name, lost, c.lost)
		}
	}
}

func TestWhatMentionsAPrivateTypePromisesNothing(t *testing.T) {
	got := describe(t, `package plumbing
type Config struct { Depth int }

package lib
import "m/internal/plumbing"
type Config struct { Size int; Internal plumbing.Config }
func (Config) Inside() *plumbing.Config { return nil }
func With(func(plumbing.Config)) {}
func Open(plumbing.Config) calls { return calls{} }
type calls struct{}
func (calls) Secret() {}
`)
	if want := []string{"lib.Config type struct", "lib.Config.Size field int"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

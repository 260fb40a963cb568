package opstate

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"testing"
)

// A transition is what one method of Machine may do.
type transition struct {
	from set
	to   State
}

// transitions reads the arguments of each call of move from the source. An ordinary build
// compiles the first argument away, so running the methods would not show it.
func transitions(t *testing.T) map[string]transition {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "opstate.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	// The constants are evaluated even though the imports and the other files are missing.
	info := types.Info{Types: make(map[ast.Expr]types.TypeAndValue)}
	_, _ = (&types.Config{Error: func(error) {}}).Check("opstate", files, []*ast.File{file}, &info)
	value := func(e ast.Expr) uint64 {
		n, _ := constant.Uint64Val(info.Types[e].Value)
		return n
	}
	all := make(map[string]transition)
	var method string
	for node := range ast.Preorder(file) {
		switch n := node.(type) {
		case *ast.FuncDecl:
			method = n.Name.Name
		case *ast.CallExpr:
			if types.ExprString(n.Fun) == "m.move" {
				all[method] = transition{set(value(n.Args[0])), State(value(n.Args[1]))}
			}
		}
	}
	if want := reflect.TypeFor[*Machine]().NumMethod() - len([]string{"State", "Is"}); len(all) != want {
		t.Fatalf("%d methods call move, want %d", len(all), want)
	}
	return all
}

func (s set) has(state State) bool { return s&(1<<state) != 0 }

func (s set) states() (all []State) {
	for state := range Done + 1 {
		if s.has(state) {
			all = append(all, state)
		}
	}
	return all
}

func setOf(states ...State) (s set) {
	for _, state := range states {
		s |= 1 << state
	}
	return s
}

// call makes the named transition, and reports whether it panicked.
func call(m *Machine, name string) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	reflect.ValueOf(m).MethodByName(name).Call(nil)
	return false
}

func TestEachTransitionStartsFromTheseStatesAndNoOthers(t *testing.T) {
	fresh := setOf(Idle, Gated)
	meeting := fresh | setOf(Posted, Suspended, Done, Claimed)
	open := fresh | setOf(Queued, Streaming, Announced, Posted, Assembling, Pulling, Claimed, Accessing, Running, Absorbing, Logged, Suspended)
	want := map[string]transition{
		"Queue":    {fresh, Queued},
		"Stream":   {setOf(Queued), Streaming},
		"Announce": {setOf(Queued), Announced},
		"Post":     {fresh | setOf(Posted), Posted},
		"Assemble": {meeting, Assembling},
		"Pull":     {meeting, Pulling},
		"Claim":    {setOf(Done), Claimed},
		"Access":   {fresh, Accessing},
		"Run":      {setOf(Idle), Running},
		"Gate":     {setOf(Idle), Gated},
		"Absorb":   {meeting, Absorbing},
		"Freeze":   {setOf(Done), Frozen},
		"Log":      {fresh, Logged},
		"Suspend":  {meeting | setOf(Assembling, Pulling), Suspended},
		"End":      {open, Ending},
		"Complete": {open | setOf(Ending, Frozen, Done), Done},
		"Release":  {fresh | setOf(Done, Posted, Announced), Idle},
	}
	for name, got := range transitions(t) {
		if w := want[name]; got != w {
			t.Errorf("%s goes from %v to %v, want from %v to %v", name, got.from.states(), got.to, w.from.states(), w.to)
		}
	}
}

func TestATransitionFromAWrongStatePanicsOnlyUnderTheTagOpcheck(t *testing.T) {
	for name, tr := range transitions(t) {
		for from := range Done + 1 {
			m := Machine{from}
			panicked, want := call(&m, name), tr.to
			if panicked {
				want = from
			}
			if panicked != (checked && !tr.from.has(from)) || m.State() != want || !m.Is(want) {
				t.Errorf("%s takes one that is %v to %v, and panicked is %v", name, from, m.State(), panicked)
			}
		}
	}
}

func TestTheUsualWaysThroughAreAllowed(t *testing.T) {
	all := transitions(t)
	for story, steps := range map[string][]string{
		"a pipelined send":               {"Queue", "Stream", "Complete"},
		"a send whose buffer is lent":    {"Queue", "Announce", "End", "Complete"},
		"a matched probe":                {"Post", "Complete", "Claim", "Pull", "Complete"},
		"an access started during a cut": {"Gate", "Access", "Complete"},
		"a receive that a cut freezes":   {"Post", "Assemble", "Complete", "Freeze", "Complete"},
		"a receive whose sender dies":    {"Pull", "Suspend", "Assemble", "Complete"},
	} {
		var m Machine
		for _, name := range append(steps, "Release") {
			if !all[name].from.has(m.State()) {
				t.Fatalf("%s cannot %s when it is %v", story, name, m.State())
			}
			call(&m, name)
		}
		if !m.Is(Idle) {
			t.Errorf("%s ends %v", story, m.State())
		}
	}
}

func TestEveryStateHasANameOfItsOwnAndAWayIn(t *testing.T) {
	all := slices.Collect(maps.Values(transitions(t)))
	names := make(map[string]bool)
	for s := range Done + 1 {
		if names[s.String()] || !slices.ContainsFunc(all, func(tr transition) bool { return tr.to == s }) {
			t.Errorf("state %d, %v, has not", s, s)
		}
		names[s.String()] = true
	}
	if Idle.String() != "idle" || Done.String() != "done" {
		t.Errorf("the names run from %v to %v", Idle, Done)
	}
}

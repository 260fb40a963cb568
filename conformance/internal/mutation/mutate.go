package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
)

// A mutant is one small change to the source, which its number switches on.
type mutant struct {
	number int // from 1, since 0 is no mutant
	target target
	// key names the change by its function and its text, so that it outlasts edits elsewhere.
	key   string
	place string

	// reachedBy holds, for each harness, the cases in which the change would make a difference.
	reachedBy map[string][]string
	caughtBy  string
}

func (m *mutant) reach() (cases int) {
	for _, ids := range m.reachedBy {
		cases += len(ids)
	}
	return cases
}

// A mutator puts every mutant of a file into it. It only inserts text, around the
// code that is there, so changes nest and lines keep their numbers.
type mutator struct {
	fset   *token.FileSet
	info   *types.Info
	source []byte
	target target

	function string
	inserts  []insert
	mutants  []*mutant // of all files so far
	keys     map[string]int
}

type insert struct {
	offset int
	order  int // among those at one offset
	text   string
}

// mutate returns the file with its mutants in it.
func (m *mutator) mutate(file *ast.File, source []byte) []byte {
	m.source, m.inserts = source, nil
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok && f.Body != nil {
			m.function = f.Name.Name
			m.body(f.Type, f.Body)
		}
	}
	slices.SortFunc(m.inserts, func(a, b insert) int { return cmp.Or(a.offset-b.offset, a.order-b.order) })
	var out []byte
	copied := 0
	for _, in := range m.inserts {
		out = append(append(out, source[copied:in.offset]...), in.text...)
		copied = in.offset
	}
	return append(out, source[copied:]...)
}

func (m *mutator) text(n ast.Node) string {
	return string(m.source[m.fset.Position(n.Pos()).Offset:m.fset.Position(n.End()).Offset])
}

// wrap makes a mutant of a node. The mutant's number fills the verb in before.
func (m *mutator) wrap(n ast.Node, change, before, after string) {
	at := m.fset.Position(n.Pos())
	key := fmt.Sprintf("%s/%s %s: %s `%.70s`", m.target.name, filepath.Base(at.Filename), m.function, change, strings.Join(strings.Fields(m.text(n)), " "))
	m.keys[key]++
	if repeats := m.keys[key]; repeats > 1 {
		key += fmt.Sprint(" ", repeats)
	}
	number := len(m.mutants) + 1
	m.mutants = append(m.mutants, &mutant{number: number, target: m.target, key: key, place: fmt.Sprint("line ", at.Line)})
	// Outer nodes come first, so they open first and close last.
	m.inserts = append(m.inserts,
		insert{at.Offset, number, fmt.Sprintf(before, number)}, insert{m.fset.Position(n.End()).Offset, -number, after})
}

func (m *mutator) body(signature *ast.FuncType, body *ast.BlockStmt) {
	ast.Inspect(body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			m.body(n.Type, n.Body)
			return false
		case *ast.GenDecl:
			return n.Tok == token.VAR
		case *ast.BlockStmt:
			m.statements(signature, n.List)
		case *ast.CaseClause:
			m.statements(signature, n.Body)
		case *ast.CommClause:
			m.statements(signature, n.Body)
		case *ast.IfStmt:
			m.condition(n.Cond)
		case *ast.SwitchStmt:
			for _, clause := range n.Body.List {
				if list := clause.(*ast.CaseClause).List; n.Tag == nil && len(list) == 1 {
					m.condition(list[0])
				}
			}
		case *ast.BinaryExpr:
			m.binary(n)
		case *ast.Ident:
			if m.info.Uses[n] == types.Universe.Lookup("true") || m.info.Uses[n] == types.Universe.Lookup("false") {
				m.wrap(n, "flip", "mutantFlip(%d, ", ")")
			}
		}
		return true
	})
}

// statements leaves out each statement that the function compiles without.
func (m *mutator) statements(signature *ast.FuncType, list []ast.Stmt) {
	for _, s := range list {
		removable := false
		switch s := s.(type) {
		case *ast.ExprStmt, *ast.IncDecStmt, *ast.SendStmt, *ast.GoStmt, *ast.DeferStmt, *ast.BranchStmt:
			removable = !strings.HasPrefix(m.text(s), "panic(")
		case *ast.AssignStmt:
			removable = s.Tok != token.DEFINE
		case *ast.ReturnStmt:
			removable = signature.Results == nil
		}
		if removable {
			m.wrap(s, "drop", "if !mutantOn(%d) { ", " }")
		}
	}
}

func (m *mutator) condition(e ast.Expr) {
	m.force(e, true)
	m.force(e, false)
}

func (m *mutator) force(e ast.Expr, to bool) {
	m.wrap(e, fmt.Sprint(to), "mutantForce(%d, "+fmt.Sprint(to)+", ", ")")
}

// swaps holds the operator that a mutant has in place of each.
var swaps = map[token.Token]token.Token{
	token.ADD: token.SUB, token.SUB: token.ADD,
	token.LSS: token.LEQ, token.LEQ: token.LSS, token.GTR: token.GEQ, token.GEQ: token.GTR,
}

func (m *mutator) binary(e *ast.BinaryExpr) {
	number, _ := m.info.TypeOf(e.X).Underlying().(*types.Basic)
	switch swapped, swaps := swaps[e.Op]; {
	case m.info.Types[e].Value != nil:
	case e.Op == token.LAND || e.Op == token.LOR:
		// Each operand is left out. In a chain, only those at its leaves.
		for _, operand := range []ast.Expr{e.X, e.Y} {
			if inner, ok := operand.(*ast.BinaryExpr); !ok || inner.Op != e.Op {
				m.force(operand, e.Op == token.LAND)
			}
		}
	case swaps && number != nil && number.Info()&types.IsInteger != 0:
		// Both are evaluated, which the code in question does not mind.
		other := strings.Join(strings.Fields(fmt.Sprintf("(%s) %s (%s)", m.text(e.X), swapped, m.text(e.Y))), " ")
		m.wrap(e, swapped.String(), "mutantPick(%d, "+strings.ReplaceAll(other, "%", "%%")+", ", ")")
	}
}

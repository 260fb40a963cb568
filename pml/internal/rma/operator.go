package rma

import (
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
)

// An Operator combines each element of in into the same element of acc.
type Operator func(acc, in []byte)

// Describe says what may be assumed about each operator. Until then they are opaque.
func (w *Window) Describe(kinds []plumbing.OperatorKind) { copy(w.kinds, kinds) }

// Define gives a window of bytes more operators, each with elements of its own, and returns the
// index of the first. They take the place of any that it has defined before, which the members have
// not agreed on and so have not used.
func (w *Window) Define(operators []plumbing.Operator) (first int, err error) {
	if err := w.Unusable(); err != nil {
		return 0, err
	}
	first = len(w.operators) - len(w.defined)
	if len(operators) > maxOperators-first {
		return 0, errs.Invalid("%d operators are given, and the window has room for %d", len(operators), maxOperators-first)
	}
	for i, o := range operators {
		if o.Size < 1 || o.Size > maxAtomic || o.Combine == nil {
			return 0, errs.Invalid("operator %d must have a function, and elements of 1 to %d bytes", i, maxAtomic)
		}
	}
	w.operators, w.kinds, w.defined = w.operators[:first], w.kinds[:first], nil
	for _, o := range operators {
		w.operators = append(w.operators, o.Combine)
		w.kinds = append(w.kinds, o.Kind)
		w.defined = append(w.defined, Element{Size: uint32(o.Size)})
	}
	return first, nil
}

func (w *Window) operator(i int) Operator {
	if uint(i) >= uint(len(w.operators)) {
		return nil
	}
	return w.operators[i]
}

// isDefined reports whether an index is of an operator that Define has added.
func (w *Window) isDefined(operator int) bool {
	return uint(len(w.operators)-1-operator) < uint(len(w.defined))
}

// elementOf returns the elements of an atomic access that names an operator. Only an update must
// name one that exists.
func (w *Window) elementOf(operator int) Element {
	if w.isDefined(operator) {
		return w.defined[operator-(len(w.operators)-len(w.defined))]
	}
	return w.element
}

// wireOperator returns the operator for a request to name. An index that does not fit one must not
// pass for that of a defined operator.
func (a *Access) wireOperator() uint8 {
	if a.lease.window.operator(a.Operator) == nil {
		return 0
	}
	return uint8(a.Operator)
}

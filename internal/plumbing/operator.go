package plumbing

// An OperatorKind is what an engine may assume about one of a window's operators.
type OperatorKind uint8

const (
	// Opaque promises nothing. An origin that dies inside the operator may leave part of an
	// element written, so it first saves the old bytes where the target can find them.
	Opaque OperatorKind = iota
	// Elementwise stores each element by one instruction.
	Elementwise
	// IntegerSum is Elementwise, and adds integers, which wrap round.
	IntegerSum
)

// An Operator is one that has elements of its own, which may lie at any offset in a window of bytes.
type Operator struct {
	Combine func(acc, in []byte)
	Size    int // of an element
	Kind    OperatorKind
}

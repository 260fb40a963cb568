// Package contents gives a checkpoint's data to readers that do not have the program: it says
// what was protected, and writes arrays as .npy and other values as JSON.
package contents

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A Kind says how something was protected. The values are the journal's, which also has kinds of
// mpi's objects.
type Kind string

// The kinds that have data.
const (
	Slice   Kind = "slice"
	Block   Kind = "block"
	List    Kind = "list"
	Plain   Kind = "plain value"
	Encoded Kind = "encoded value"
	File    Kind = "file"
	Output  Kind = "output"
)

// A Form is what the ranks' items of one variable have in common.
type Form struct {
	Name   string
	Kind   Kind
	Shared bool
	// Signature and Size are those of an element, or of a plain value.
	Signature uint64
	Size      int
	// Spelling is that of the whole type, or "" if the checkpoint does not say.
	Spelling string
}

// An Item is what one rank has saved under one name.
type Item struct {
	Form
	Rank int
	// File has its data, among the files of the rank Holder. It is "" if there is none.
	File   string
	Holder int
	Length int             // in elements, or for an output in bytes
	Block  *block.Geometry // of a block
	Path   string          // of an output
}

// A Variable is the items of one form, by rising rank. There is at least one.
type Variable struct {
	Form
	Items []Item
}

// A Catalog gathers the ranks' items into variables.
type Catalog struct {
	// Variables are in the order in which they were first added.
	Variables []*Variable
	byForm    map[Form]*Variable
}

// Add adds one rank's items.
func (c *Catalog) Add(items []Item) {
	if c.byForm == nil {
		c.byForm = make(map[Form]*Variable)
	}
	for _, it := range items {
		v := c.byForm[it.Form]
		if v == nil {
			v = &Variable{Form: it.Form}
			c.byForm[it.Form] = v
			c.Variables = append(c.Variables, v)
		}
		it.Form = v.Form // so that all share one copy of its texts
		at, _ := slices.BinarySearchFunc(v.Items, it.Rank, func(other Item, rank int) int { return cmp.Compare(other.Rank, rank) })
		v.Items = slices.Insert(v.Items, at, it)
	}
}

// Global reports whether the variable is one thing for the whole job, and not one for each rank.
func (f Form) Global() bool { return f.Shared || f.Kind == Block || f.Kind == List }

// IsArray reports whether its data are elements without pointers.
func (f Form) IsArray() bool {
	return f.Kind == Slice || f.Kind == Block || f.Kind == List || f.Kind == Plain
}

// element returns the type of an element or a plain value, or nil if the checkpoint does not say.
// Where that has no spelling, a type that is all numbers of one kind is known by its signature.
func (f Form) element() *layout.Shape {
	fits := func(s *layout.Shape) bool {
		return s != nil && s.Plain && s.Size == f.Size && uint64(s.Signature()) == f.Signature
	}
	s, err := layout.ParseShape(f.Spelling)
	if err == nil && f.Kind != Plain {
		s = s.Elem
	}
	if fits(s) {
		return s
	}
	if s := layout.NumberShape(uint32(f.Signature), f.Size); s != nil {
		return s
	}
	for _, name := range numberNames {
		number, _ := layout.ParseShape(name) // it is a spelling
		if s, _ := layout.ParseShape(fmt.Sprintf("[%d]%s", f.Size/number.Size, name)); f.Size > 0 && fits(s) {
			return s
		}
	}
	return nil
}

var numberNames = []string{
	"bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64", "complex64", "complex128",
}

// Type spells out the type of an element, or of a whole value. It is "" where there is none to tell.
func (f Form) Type() string {
	if f.Kind == Encoded {
		return f.Spelling
	}
	if f.Size == 0 && !f.IsArray() {
		return ""
	}
	if s := f.element(); s != nil {
		return s.Text
	}
	return fmt.Sprintf("unknown, of %d bytes", f.Size)
}

// Shape returns the size of the array that some of a variable's items make up, without the
// dimensions of its elements. It is empty for what is no array, or a single value.
func (v *Variable) Shape() []int {
	switch first := v.Items[0]; v.Kind {
	case Block:
		return first.Block.Global
	case List:
		total := 0
		for _, it := range v.Items {
			total += min(it.Length, block.MaxBytes-total)
		}
		return []int{total}
	case Slice:
		return []int{first.Length}
	}
	return []int{}
}

// Of returns one rank's share of the variable, as if that were all of it, or nil if it has none.
func (v *Variable) Of(rank int) *Variable {
	at, found := slices.BinarySearchFunc(v.Items, rank, func(it Item, rank int) int { return cmp.Compare(it.Rank, rank) })
	if !found {
		return nil
	}
	it := v.Items[at]
	if b := it.Block; v.Kind == Block {
		it.Block = block.GeometryOf(block.Block{Global: b.Size, Offset: make([]int, len(b.Size)), Size: b.Size, Ghost: b.Ghost})
	}
	return &Variable{v.Form, []Item{it}}
}

func (it *Item) open(ctx context.Context, c *store.Checkpoint) (*store.File, error) {
	return c.Open(ctx, it.Holder, it.File)
}

func damagedf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", store.ErrDamaged, fmt.Errorf(format, args...))
}

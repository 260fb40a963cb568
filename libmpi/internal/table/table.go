// Package table reads the lists of MPI's constants and calls, from which the headers, the
// entry points, the dispatch and the manual's table are generated.
package table

import (
	_ "embed"
	"fmt"
	"iter"
	"regexp"
	"strings"
)

var (
	//go:embed constants.txt
	constants string
	//go:embed calls.txt
	calls string
)

// An ABI is one of the two binary interfaces.
type ABI int

// The ABIs, in the order of their columns.
const (
	MPICH ABI = iota
	Standard
)

// A Constant is a name of mpi.h that is neither a type nor a call.
type Constant struct {
	Name, Type string
	Values     [2]Value // by ABI
}

// A Value is what a constant is in one ABI.
type Value struct {
	Text     string // in C, or "" if the ABI has no such constant
	Variable bool   // the library has it in a variable
	Hidden   bool   // the header leaves it out
}

// Constants returns them all.
func Constants() ([]Constant, error) {
	var all []Constant
	for line := range lines(constants) {
		fields := strings.Fields(line)
		if len(fields) != 4 {
			return nil, fmt.Errorf("constants.txt: %q has not four columns", line)
		}
		all = append(all, Constant{fields[0], fields[1], [2]Value{parseValue(fields[2]), parseValue(fields[3])}})
	}
	return all, nil
}

func parseValue(text string) (v Value) {
	if text != "-" {
		text, v.Variable = strings.CutPrefix(text, "var:")
		v.Text, v.Hidden = strings.CutPrefix(text, "hidden:")
	}
	return v
}

// A Call is an entry point of the library. calls.txt explains the fields.
type Call struct {
	Number  int    // by which the front names it to the Go code
	Name    string // as in C
	Base    string // the call whose work it does: itself, or the one that it is a variant or another name of
	Section string
	Returns string
	Params  []Param

	Large, Absent, SymbolOnly, OnlyMPICH, Front, Anytime bool
}

// In reports whether an ABI has the call.
func (c Call) In(abi ABI) bool { return abi == MPICH || !c.OnlyMPICH }

// A Param is a parameter of a call. In "const int ranks[]", its Type is "int".
type Param struct {
	C, Name, Type string // C is the whole declaration
	Pointers      int
	Array, Const  bool
}

var (
	sectionLine = regexp.MustCompile(`^\[(.+)\]( absent)?$`)
	callLine    = regexp.MustCompile(`^(\w+)(\(.*\))?(.*)$`)
	twoTypes    = regexp.MustCompile(`(\w+)\|(\w+)`)
	declaration = regexp.MustCompile(`^(const )?(\w+) (\**)(\w+)(\[.*\])?$`)
)

// Calls returns them all, each large-count call after its plain form.
func Calls() ([]Call, error) {
	var (
		all     []Call
		section Call
	)
	for line := range lines(calls) {
		if m := sectionLine.FindStringSubmatch(line); m != nil {
			section = Call{Section: m[1], Absent: m[2] != "", Returns: "int"}
			continue
		}
		variants := []string{"$1"}
		if twoTypes.MatchString(line) {
			variants = append(variants, "$2")
		}
		for i, variant := range variants {
			c := section
			if err := c.parse(twoTypes.ReplaceAllString(line, variant)); err != nil {
				return nil, fmt.Errorf("calls.txt: %q: %w", line, err)
			}
			c.Number, c.Large = len(all), i == 1
			if c.Large {
				c.Name += "_c"
			}
			all = append(all, c)
		}
	}
	return all, nil
}

func (c *Call) parse(line string) error {
	m := callLine.FindStringSubmatch(line)
	if m == nil {
		return fmt.Errorf("it does not start with a name")
	}
	c.Name, c.Base, c.SymbolOnly = m[1], m[1], m[2] == ""
	for _, text := range strings.FieldsFunc(strings.Trim(m[2], "()"), func(r rune) bool { return r == ',' }) {
		text = strings.TrimSpace(text)
		d := declaration.FindStringSubmatch(text)
		switch {
		case text == "...":
			c.Params = append(c.Params, Param{C: text})
		case d == nil:
			return fmt.Errorf("%q is no parameter", text)
		default:
			c.Params = append(c.Params, Param{C: text, Const: d[1] != "", Type: d[2], Pointers: len(d[3]), Name: d[4], Array: d[5] != ""})
		}
	}
	for _, flag := range strings.Fields(m[3]) {
		switch name, value, _ := strings.Cut(flag, ":"); name {
		case "returns":
			c.Returns = value
		case "as":
			c.Base = value
		case "mpich":
			c.OnlyMPICH = true
		case "front":
			c.Front = true
		case "anytime":
			c.Anytime = true
		default:
			return fmt.Errorf("%q is no flag", flag)
		}
	}
	return nil
}

// lines yields those that are neither blank nor comments.
func lines(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' && !yield(line) {
				return
			}
		}
	}
}

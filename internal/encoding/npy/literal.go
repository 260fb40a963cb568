package npy

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This file writes and reads as much of Python's literals as a header has.

// quote returns a Python string, all in ASCII.
func quote(text string) string {
	var b strings.Builder
	b.WriteByte('\'')
	for _, r := range text {
		switch {
		case r == '\'' || r == '\\':
			b.WriteString(`\` + string(r))
		case r >= ' ' && r <= '~':
			b.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			fmt.Fprintf(&b, `\U%08x`, r)
		}
	}
	b.WriteByte('\'')
	return b.String()
}

func spellTuple(numbers []int) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = strconv.Itoa(n)
	}
	if len(texts) == 1 {
		return "(" + texts[0] + ",)"
	}
	return "(" + strings.Join(texts, ", ") + ")"
}

// A literal is a parsed Python value.
type literal struct {
	form  form
	text  string    // of a string, or a word such as True or 12
	items []literal // of a tuple or a list, or a dictionary's keys and values in turn
}

type form uint8

const (
	formWord form = iota + 1
	formString
	formTuple
	formList
	formDict
)

// A literalParser keeps its first error, after which the text seems to end.
type literalParser struct {
	rest string
	err  error
}

func parseLiteral(text string) (literal, error) {
	p := literalParser{rest: text}
	l := p.value(0)
	if strings.TrimLeft(p.rest, blanks) != "" {
		p.fail("its end")
	}
	return l, p.err
}

const blanks = " \t\r\n"

func (p *literalParser) fail(expected string) {
	if p.err == nil {
		p.err = fmt.Errorf("it has %.20q where it should have %s", p.rest, expected)
	}
	p.rest = ""
}

func (p *literalParser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, blanks), prefix)
	return found
}

func (p *literalParser) value(depth int) literal {
	switch {
	case depth > 2*maxNesting+4: // a structure is a list of tuples
		p.fail(fmt.Sprintf("at most %d structures within each other", maxNesting))
		return literal{}
	case p.take("("):
		items, comma := p.items(")", depth)
		if len(items) == 1 && !comma {
			return items[0]
		}
		return literal{form: formTuple, items: items}
	case p.take("["):
		items, _ := p.items("]", depth)
		return literal{form: formList, items: items}
	case p.take("{"):
		items, _ := p.items("}", depth)
		return literal{form: formDict, items: items}
	case p.take("'"), p.take("u'"): // Python 2 put a u before some strings
		return p.string('\'')
	case p.take(`"`), p.take(`u"`):
		return p.string('"')
	}
	end := strings.IndexAny(p.rest, blanks+",:()[]{}'\"")
	if end <= 0 {
		p.fail("a value")
		return literal{}
	}
	word := p.rest[:end]
	p.rest = p.rest[end:]
	return literal{form: formWord, text: word}
}

// items reads up to a closing bracket, and reports whether a comma came last.
func (p *literalParser) items(closing string, depth int) (items []literal, comma bool) {
	for p.err == nil && !p.take(closing) {
		if len(items) > 0 && !comma {
			p.fail("a comma")
		}
		items = append(items, p.value(depth+1))
		if closing == "}" {
			if !p.take(":") {
				p.fail("a colon")
			}
			items = append(items, p.value(depth+1))
		}
		comma = p.take(",")
	}
	return items, comma
}

// string reads what follows an opening quote. Python's repr uses no escape that Go lacks, and
// its \x is a character, not a byte.
func (p *literalParser) string(closing byte) literal {
	var text []byte
	for p.rest == "" || p.rest[0] != closing {
		r, _, rest, err := strconv.UnquoteChar(p.rest, closing)
		if err != nil {
			p.fail("the rest of a string")
			return literal{}
		}
		text, p.rest = utf8.AppendRune(text, r), rest
	}
	p.rest = p.rest[1:]
	return literal{form: formString, text: string(text)}
}

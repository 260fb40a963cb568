package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/railyard-mpi/railyard/internal/contents"
)

// A variableReport is what show reports of something that the program protected.
type variableReport struct {
	Name   string        `json:"name"`
	Kind   contents.Kind `json:"kind"`
	Shared bool          `json:"shared,omitempty"`
	Type   string        `json:"type,omitempty"`
	// Shape is that of an array that is one for the whole job.
	Shape []int         `json:"shape,omitempty"`
	Ranks []shareReport `json:"ranks"`
}

// A shareReport is one rank's share of that.
type shareReport struct {
	Rank   int    `json:"rank"`
	Shape  []int  `json:"shape,omitempty"`
	Offset []int  `json:"offset,omitempty"`
	Ghost  []int  `json:"ghost,omitempty"`
	Path   string `json:"path,omitempty"`
}

func reportVariables(catalog *contents.Catalog) []variableReport {
	reports := []variableReport{}
	for _, v := range catalog.Variables {
		r := variableReport{Name: v.Name, Kind: v.Kind, Shared: v.Shared, Type: v.Type()}
		if v.Global() {
			r.Shape = v.Shape()
		}
		for _, it := range v.Items {
			share := shareReport{Rank: it.Rank, Shape: v.Of(it.Rank).Shape(), Path: it.Path}
			switch v.Kind {
			case contents.Block:
				share.Offset, share.Ghost = it.Block.Offset, it.Block.Ghost
			case contents.Output:
				share.Shape = []int{it.Length}
			}
			r.Ranks = append(r.Ranks, share)
		}
		reports = append(reports, r)
	}
	return reports
}

// longestType is how many characters of a type the table shows.
const longestType = 200

func printVariables(table io.Writer, reports []variableReport) {
	if len(reports) == 0 {
		return
	}
	fmt.Fprintln(table, "\nNAME\tKIND\tRANKS\tSHAPE\tTYPE")
	for _, r := range reports {
		kind := string(r.Kind)
		if r.Shared {
			kind = "shared " + kind
		}
		typ := printable(r.Type)
		if short := fmt.Sprintf("%.*s", longestType, typ); short != typ {
			typ = short + "..."
		}
		if r.Kind == contents.Output {
			typ = "bytes of " + strconv.Quote(r.Ranks[0].Path)
		}
		fmt.Fprintf(table, "%q\t%s\t%s\t%s\t%s\n", r.Name, kind, rankRanges(r.Ranks), r.shapeText(), cmp.Or(typ, "-"))
	}
}

// shapeText returns the shape of the whole array, or else the range of the ranks' lengths.
func (r *variableReport) shapeText() string {
	if len(r.Shape) > 0 {
		return strings.ReplaceAll(joinRanks(r.Shape), ",", " x ")
	}
	var lengths []int
	for _, share := range r.Ranks {
		lengths = append(lengths, share.Shape...)
	}
	switch {
	case lengths == nil:
		return "-"
	case len(lengths) == 1:
		return strconv.Itoa(lengths[0])
	case slices.Min(lengths) == slices.Max(lengths):
		return fmt.Sprint(lengths[0], " each")
	}
	return fmt.Sprintf("%d to %d each", slices.Min(lengths), slices.Max(lengths))
}

// rankRanges returns the ranks as in "0-3,7".
func rankRanges(shares []shareReport) string {
	var ranges []string
	for len(shares) > 0 {
		n := 1
		for n < len(shares) && shares[n].Rank == shares[0].Rank+n {
			n++
		}
		text := strconv.Itoa(shares[0].Rank)
		if n > 1 {
			text += "-" + strconv.Itoa(shares[n-1].Rank)
		}
		ranges, shares = append(ranges, text), shares[n:]
	}
	return strings.Join(ranges, ",")
}

// printable returns text from a checkpoint as it is, or in quotes if it could upset a terminal or a table.
func printable(text string) string {
	if !strconv.CanBackquote(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

package conformance

import (
	"encoding/xml"
	"io"
	"strconv"
	"time"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Seconds  string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Seconds string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML, with a suite for each transport.
func (r Report) WriteJUnit(w io.Writer) error {
	var document struct {
		XMLName xml.Name     `xml:"testsuites"`
		Suites  []junitSuite `xml:"testsuite"`
	}
	seconds := func(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', 3, 64) }
	for _, part := range r.split(func(x Result) string { return x.Transport }) {
		suite := junitSuite{part[0].Transport, len(part), part.Count(Fail), part.Count(Skip), seconds(part.elapsed()), nil}
		for _, x := range part {
			c := junitCase{Class: x.Transport, Name: x.ID, Seconds: seconds(x.Elapsed)}
			switch x.Status {
			case Fail:
				c.Failure = &junitNote{x.Cites, x.Detail}
			case Skip:
				c.Skipped = &junitNote{Message: x.Detail}
			}
			suite.Cases = append(suite.Cases, c)
		}
		document.Suites = append(document.Suites, suite)
	}
	text, err := xml.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	return err
}

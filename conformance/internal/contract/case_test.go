package contract_test

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/conformance/internal/reference"
)

func TestCorrectTransportOfEveryShapePasses(t *testing.T) {
	shapes := map[string]reference.Options{
		"best effort":  {},
		"sound":        sound,
		"durable":      {Delivery: btl.Durable, Rails: 2},
		"event-driven": eventDriven,
		"lossy events": {EventDriven: true},
		"memory only":  {MemoryOnly: true},
		"own rank":     {Delivery: btl.Durable, OwnRankOnly: true},
	}
	for _, c := range contract.Cases() {
		t.Run(c.Name, func(t *testing.T) {
			passed := false
			for name, shape := range shapes {
				s := contract.Subject{New: func() btl.Transport { return reference.New(shape) }, Break: reference.Break}
				if c.Name == "confidential" {
					s = confidential(t)
				}
				synctest.Test(t, func(t *testing.T) {
					got := check.Run(t.Context(), time.Minute, func(ct *check.T) { c.Run(ct, s) })
					if got.Status == check.Fail || (got.Status == check.Skip) != (got.Detail != "") {
						t.Errorf("%s: %s: %s", name, got.Status, got.Detail)
					}
					passed = passed || got.Status == check.Pass
				})
			}
			// The reference has no socket. The real transports pass that case.
			if !passed && c.Name != "stray-traffic" {
				t.Error("the case passes for no shape")
			}
		})
	}
}

// confidential returns a transport whose link shows nothing of a frame.
func confidential(t *testing.T) contract.Subject {
	s := breakReference(t, flaw{apply: func(b *broken) { b.info = func(i *btl.Info) { i.Confidential = true } }})
	s.Tap = func(btl.Module) []byte { return []byte("ciphertext") }
	return s
}

func TestEachCaseCitesTheContract(t *testing.T) {
	files, err := filepath.Glob("../../../btl/*.go")
	if err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, comment := range file.Comments {
			words = append(words, strings.Fields(comment.Text())...)
		}
	}
	text := strings.Join(words, " ")
	for _, c := range contract.Cases() {
		if c.Cites == "" || !strings.Contains(text, c.Cites) {
			t.Errorf("%s cites %q, which package btl does not say", c.Name, c.Cites)
		}
	}
}

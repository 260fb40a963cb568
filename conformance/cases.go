package conformance

import (
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/conformance/internal/stack"
)

// A Case is one check of the suite.
type Case struct {
	// ID never changes. It is a group and a name, as in "contract/sizes" or
	// "processes-faults/order".
	ID string `json:"id"`
	// Cites is the sentence that the case checks: of package btl's
	// documentation for the group "contract", and otherwise of the stack's
	// promises in docs/transport-contract.md.
	Cites string `json:"cites"`
}

const contractGroup = "contract"

// Cases returns every case, in the order of a report.
func Cases() []Case {
	var cases []Case
	for _, c := range contract.Cases() {
		cases = append(cases, Case{contractGroup + "/" + c.Name, c.Cites})
	}
	for _, s := range stack.Setups() {
		for _, c := range stack.Cases(s) {
			cases = append(cases, Case{s.Name + "/" + c.Name, c.Cites})
		}
	}
	return cases
}

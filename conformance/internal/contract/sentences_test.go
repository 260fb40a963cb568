package contract_test

import (
	"go/ast"
	"go/doc/comment"
	"go/parser"
	"go/token"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// contractSentences returns every sentence of the contract: package btl's comments,
// but for those of the registry, the settings' parser and the package's own functions.
func contractSentences(t *testing.T) (sentences []string) {
	for _, name := range []string{"doc", "error", "info", "memory", "module", "sink", "transport"} {
		file, err := parser.ParseFile(token.NewFileSet(), "../../../btl/"+name+".go", nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		add := func(doc *ast.CommentGroup) {
			for paragraph := range strings.SplitSeq(doc.Text(), "\n\n") {
				if blocks := new(comment.Parser).Parse(paragraph).Content; len(blocks) == 0 || reflect.TypeOf(blocks[0]) == reflect.TypeFor[*comment.Heading]() {
					continue
				}
				for sentence := range strings.SplitAfterSeq(strings.Join(strings.Fields(paragraph), " "), ". ") {
					sentences = append(sentences, strings.TrimSpace(sentence))
				}
			}
		}
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				return false
			case *ast.File:
				add(n.Doc)
			case *ast.GenDecl:
				add(n.Doc)
			case *ast.ValueSpec:
				add(n.Doc)
			case *ast.Field:
				add(n.Doc)
			}
			return true
		})
	}
	return sentences
}

// brokenSomewhere returns the sentences that a flaw breaks. TestBrokenTransportFailsItsCase
// sees to it that a case then fails, and cites the sentence.
func brokenSomewhere() []string {
	// This one needs processes: see TestRunBlamesTheRightCase in package conformance.
	broken := []string{rule.Death}
	for _, f := range allFlaws() {
		broken = append(broken, f.breaks)
	}
	return broken
}

func TestEachCaseCitesAWholeSentence(t *testing.T) {
	sentences := contractSentences(t)
	for _, c := range contract.Cases() {
		if !slices.Contains(sentences, c.Cites) {
			t.Errorf("%s cites %q, which is not a whole sentence of package btl", c.Name, c.Cites)
		}
	}
}

func TestEachCaseCatchesSomeFlaw(t *testing.T) {
	for _, c := range contract.Cases() {
		if !slices.ContainsFunc(allFlaws(), func(f flaw) bool { return f.caughtBy == c.Name }) {
			t.Errorf("no flaw shows that %s can fail", c.Name)
		}
	}
}

func TestEachSentenceHasACaseThatFailsWhenItIsBroken(t *testing.T) {
	sentences, broken := contractSentences(t), brokenSomewhere()
	for _, s := range broken {
		if !slices.Contains(sentences, s) {
			t.Errorf("a flaw breaks %q, which package btl does not say", s)
		}
	}
	unbreakable := slices.Concat(definitions, freedoms, dutiesOfTheStack)
	for _, opening := range unbreakable {
		if !slices.ContainsFunc(sentences, func(s string) bool { return strings.HasPrefix(s, opening) }) {
			t.Errorf("no sentence of package btl begins %q", opening)
		}
	}
	for _, s := range sentences {
		excused := slices.ContainsFunc(unbreakable, func(opening string) bool { return strings.HasPrefix(s, opening) })
		if excused == slices.Contains(broken, s) {
			t.Errorf("want either a flaw that breaks it, or its place among those that no transport can break: %s", s)
		}
	}
}

func TestEachFieldOfConfigHasACase(t *testing.T) {
	for field := range reflect.TypeFor[btl.Config]().Fields() {
		about := func(sentence string) bool { return strings.Contains(sentence, "Config."+field.Name) }
		if !slices.ContainsFunc(allFlaws(), func(f flaw) bool { return about(f.breaks) && about(caseNamed(t, f.caughtBy).Cites) }) {
			t.Errorf("no case cites a sentence about Config.%s, and fails when it is broken", field.Name)
		}
	}
}

// The openings of the sentences that no transport can break.
var (
	// These explain, or say what a name means.
	definitions = []string{
		"Package btl is the", "A [Transport] opens one", "A module publishes an", "What arrives, and everything",
		"A module declares what", "A plain UDP socket", "For a link that", "A module is either", "A module's way to",
		"A Scope says how", "An Error gives an", "Delivery is what a", "Limits on frames and", "MaxHeader is the longest",
		"SpareHeader is the most", "MinPayloadLimit is the least", "MaxPayloadLimit is the most.", "MaxCard is the longest",
		"The priorities of the", "Info holds a module's", "Latency and Bandwidth, in", "Bandwidth is only the",
		"Delivery is the promise", "TCP's own checksum is", "SharesMemory says that a", "Polled says that the",
		"HeaderBytes is how many", "It is 0 for", "EagerLimit is the longest", "The default is MaxPayload,",
		"PipelineLimit is the longest", "The default is 64", "ChunkSize is the best", "The default is MaxPayload.",
		"Notes are lines for", "Memory is a module's", "Deregister takes a region", "Put is like Get,", "A Key names a",
		"Access says what peers", "The kinds of access,", "A Module is one", "An implementation embeds [Base],",
		"Info returns the module's", "Start gives the module", "The result says whose", "Quiesce says that a",
		"Memory returns the module's", "Dump returns lines for", "Base is embedded in", "Its methods do nothing,", "A Peer is a",
		"Reach is the answer", "Its zero value is", "A Frame is what", "The other fields are", "Token names the loan",
		"More says that other", "A Token names a", "A Result says what", "A Sink is the", "Railyard implements it, and",
		"Frame hands up a", "Place asks where the", "It lets the stack", "Done hands back a", "Room says that a",
		"Wake ends the stack's", "A Transport is a", "Name identifies the transport", "Summary is one line", "OptIn keeps a registered",
		"Settings declares the transport's", "MaxRails is the most", "Config tells a transport", "Later releases may add",
		"Node names this rank's", "Listener, if not nil,", "TLS is true if", "Named is true if", "An Interface is a",
		"The other packages under", "A Mapping is a", "AutoTLS is true,", "Excluded holds,", "It is for a transport whose", "NotIntact has bit", "Begin starts an access",
	}
	// These allow a transport something.
	freedoms = []string{
		"A module may give up a dial,", "A connection on which only", "A failure that came before", "A connection that a reset had",
		"Frames that it had", "None of them promises", "The zero value of", "It may be empty", "When it reports an", "Its form is the",
		"An event-driven module may still", "It may drop frames", "Wake and Refused may", "Done and Room may", "A module need not",
		"A needless call does", "A library that the", "An error means that", "ErrSetting may be wrapped", "The exception is Free.",
		"A transport that cannot encrypt", "With Info.Revocable, a long",
	}
	// These bind the stack, and the rig that plays it.
	dutiesOfTheStack = []string{
		"The stack gives Send,",
		"Calls to one module", "No request completes while", "No header is empty.", "Priority orders the rails",
		"Those with the highest", "Small frames take the", "A send that has", "Its methods count as", "The caller has made",
		"Nothing is called after", "The caller does not", "Arm is called before", "The stack arms again", "The stack unblocks a",
		"Cards holds the card", "Cards is never empty.", "Header holds from 1", "Payload holds up to", "For a frame the",
		"With ScopeModule, rank is", "The rank then fails", "Key is derived from", "For a job on", "Every rank has the",
		"A transport is then", "Settings holds a value", "Addrs holds each address", "Addrs is never empty.",
		"The stack calls Map", "The stack calls its", "Unmap is the last", "The stack also does",
	}
)

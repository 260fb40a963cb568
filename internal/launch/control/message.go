// Package control is the conversation between a rank and whatever gathers its
// job: railyard run, or rank 0 of a job that has no launcher.
//
// A rank sends its Card. Once all have, it is sent every rank's Card and then
// Fenced, or else Failed. Under railyard run it then hears of the others through
// Died and Left, and ends with Left or Abort of its own.
//
// In a job that replaces ranks, the card of a replacement is answered at once, and
// the others hear of it through Joined. A [Roster] keeps that in order.
package control

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// MaxBody is the length of the longest body of a message.
const MaxBody = 64 << 10

// MaxReason is how many bytes of a reason are passed on.
const MaxReason = 2048

// A Kind says what a message means. A reader skips kinds that it does not know.
type Kind uint8

// The kinds of message.
const (
	// Welcome is a ticket: Number is the job's size, and Body its secret. Replacing
	// follows it in a job that replaces ranks.
	Welcome Kind = iota + 1
	// Card holds the card of Rank in Body.
	Card
	// Fenced follows the last card.
	Fenced
	// Failed says in Body why the job cannot start.
	Failed
	// Died says in Body how Rank died.
	Died
	// Left says that Rank has left in good order.
	Left
	// Abort asks for the job to end, with the code Number and the reason Body.
	// The launcher answers with Abort once it has taken note.
	Abort
	// Hello is what a rank sends the root in place of Card. Number is the
	// job's size.
	Hello
	// GiveUp tells the root in Body why a rank waits no longer. The answer is
	// Failed.
	GiveUp
	// Saving tells the launcher that the rank answers SIGTERM by saving a
	// checkpoint, if Number is its process id, or with 0 that it no longer does.
	Saving
	// Replacing says that a rank which dies is replaced.
	Replacing
	// Joined holds in Body the card of a replacement for Rank.
	Joined
	// Knock opens the conversation with a root that replaces ranks, and Card follows
	// later. Number is the job's size. The answer is Welcome, Failed, or Ended if the
	// rank should wait for another root.
	Knock
	// Ended is a root's last word, that the job cannot go on because of Rank. Body
	// says why.
	Ended
	// Question asks a rank that has the cards what it is doing.
	Question
	// Answer holds that in Body, which is empty if the rank has no runtime.
	Answer
	// Trace in a ticket asks for the rank's events. From the rank it holds a batch of them.
	Trace
	// Futile tells the launcher that the job would fail in the same way if it were started
	// again, if Number is 1, or that this is no longer so.
	Futile
	// Pulse asks a rank that has the cards whether it is getting anywhere. From the rank it
	// holds the answer in Body, which is empty if the rank has no runtime.
	Pulse
	// Erred says in Body what error the rank's program has returned. The rank then exits.
	Erred
	// GivenUp says in Body why the sender has given up Rank, which may be alive.
	GivenUp
	// Spread in a ticket says that the job has ranks on other machines.
	Spread
)

// A Message is one unit of the conversation.
type Message struct {
	Kind        Kind
	Rank        int
	Incarnation uint32
	Number      int
	Body        []byte
}

// The header is the kind, then four little-endian 32-bit words: rank,
// incarnation, number and the length of the body.
const headerSize = 17

// Append appends the encoded message to b.
func (m Message) Append(b []byte) []byte {
	b = append(b, byte(m.Kind))
	for _, word := range [...]uint32{uint32(m.Rank), m.Incarnation, uint32(m.Number), uint32(len(m.Body))} {
		b = binary.LittleEndian.AppendUint32(b, word)
	}
	return append(b, m.Body...)
}

// Failure returns the message that says why a job cannot start.
func Failure(why error) Message { return Message{Kind: Failed, Body: []byte(Reason(why.Error()))} }

// AppendCards appends the answer to a fence that has succeeded.
func AppendCards(b []byte, cards [][]byte) []byte {
	for rank, card := range cards {
		b = Message{Kind: Card, Rank: rank, Body: card}.Append(b)
	}
	return Message{Kind: Fenced}.Append(b)
}

// Read reads one message. Its error is io.EOF only between messages.
func Read(r io.Reader) (Message, error) {
	var h [headerSize]byte
	if _, err := io.ReadFull(r, h[:]); err != nil {
		return Message{}, err
	}
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(h[1+4*i:]) }
	if word(3) > MaxBody {
		return Message{}, fmt.Errorf("a message has %d bytes; the limit is %d", word(3), MaxBody)
	}
	m := Message{
		Kind: Kind(h[0]), Rank: int(word(0)), Incarnation: word(1), Number: int(int32(word(2))),
		Body: make([]byte, word(3)),
	}
	if _, err := io.ReadFull(r, m.Body); err != nil {
		if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		return Message{}, err
	}
	return m, nil
}

// NewSecret returns a secret for a new job.
func NewSecret() []byte {
	secret := make([]byte, 32)
	rand.Read(secret)
	return secret
}

// Reason makes one printable line, of bounded length, of any text.
func Reason(text string) string {
	if len(text) > MaxReason {
		text = strings.ToValidUTF8(text[:MaxReason-3], "") + "..."
	}
	blank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(text, blank), " ")
}

// LeftEarly says, after a rank's name, how its Close broke the fence.
const LeftEarly = "left before the job had started"

// Vanished says, after a rank's name, that it ended with success but did not leave.
// It is the one death that no replacement follows in a job that replaces ranks.
const Vanished = "exited without calling Close"

// Aborted describes an abort, in words that follow the rank's name.
func Aborted(code int, reason string) string {
	how := fmt.Sprintf("aborted with code %d", code)
	reason = Reason(reason)
	if reason != "" {
		how += ": " + reason
	}
	return how
}

// CodeStopped is the exit code of a rank, and of a job, that has saved a
// checkpoint and stopped on request. It is EX_TEMPFAIL of sysexits.h.
const CodeStopped = 75

// CodeHalted is CodeStopped for a job that its user has halted, which is not to be queued again.
const CodeHalted = 77

// CodeNoReplay is the code with which a rank aborts, and exits, when a dead rank
// cannot be replaced by replay. All ranks are then to start again from the checkpoint.
const CodeNoReplay = 76

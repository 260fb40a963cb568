package wire

// A Verb is what a request asks of a region's owner.
type Verb uint8

// The verbs.
const (
	Load     Verb = iota // send a piece
	Store                // take a piece
	AskGrant             // say how to write the region by RMA
	verbCount
)

// Writes reports whether the verb needs a writable region.
func (v Verb) Writes() bool { return v != Load }

// A RegionID names a region. It is half of a key.
type RegionID [16]byte

// A Request is about one piece of a Get or a Put. It states the whole transfer's
// range too, so that one which is partly out of bounds is refused in every piece.
type Request struct {
	Verb Verb
	// Tag is repeated in the Answer.
	Tag    uint8
	Region RegionID
	// Offset and Size are the transfer's range in the region.
	Offset, Size uint64
	// Start and Length are the piece's range in the transfer.
	Start  uint64
	Length uint32
}

// RequestSize is the length of an encoded Request.
const RequestSize = 46

// Encode returns the header of a Question.
func (r *Request) Encode() (b [RequestSize]byte) {
	b[0], b[1] = byte(r.Verb), r.Tag
	copy(b[2:], r.Region[:])
	le.PutUint64(b[18:], r.Offset)
	le.PutUint64(b[26:], r.Size)
	le.PutUint64(b[34:], r.Start)
	le.PutUint32(b[42:], r.Length)
	return b
}

// DecodeRequest decodes the header of a Question. The piece lies in the transfer.
func DecodeRequest(b []byte) (Request, error) {
	if len(b) != RequestSize {
		return Request{}, errRecord
	}
	r := Request{
		Verb: Verb(b[0]), Tag: b[1], Region: RegionID(b[2:]),
		Offset: le.Uint64(b[18:]), Size: le.Uint64(b[26:]), Start: le.Uint64(b[34:]), Length: le.Uint32(b[42:]),
	}
	if r.Verb >= verbCount || r.Start > r.Size || uint64(r.Length) > r.Size-r.Start {
		return Request{}, errRecord
	}
	return r, nil
}

// A Verdict is the owner's decision on a request.
type Verdict uint8

// The verdicts.
const (
	Allowed      Verdict = iota
	Unregistered         // allowed, but the provider would not take the region: use Store
	Stale
	OutOfBounds
	Forbidden
	verdictCount
)

// An Answer is the header of a Reply.
type Answer struct {
	Tag     uint8
	Verdict Verdict
}

// AnswerSize is the length of an encoded Answer.
const AnswerSize = 2

// Encode returns the header of a Reply.
func (a Answer) Encode() [AnswerSize]byte { return [...]byte{a.Tag, byte(a.Verdict)} }

// DecodeAnswer decodes the header of a Reply.
func DecodeAnswer(b []byte) (Answer, error) {
	if len(b) != AnswerSize || Verdict(b[1]) >= verdictCount {
		return Answer{}, errRecord
	}
	return Answer{b[0], Verdict(b[1])}, nil
}

package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
)

// A Nonce is a random number that is used for one session.
type Nonce [16]byte

// An Identity is one life of a rank.
type Identity struct{ Rank, Incarnation uint32 }

// A Greeting is the body of a Hello or a Welcome.
//
// A Hello challenges the peer with Caller. The Welcome repeats it under the job's
// key, which answers the challenge, and adds Callee. The tickets are made of both
// nonces and the key, so the caller's first message answers that one, and no
// recording of another handshake is of any use.
type Greeting struct {
	From, To       Identity
	Caller, Callee Nonce
}

const (
	greetingSize  = 16 + 2*len(Nonce{})
	signatureSize = 16
)

// A Key is the job's key for this transport.
type Key [32]byte

// The purposes of signatures, apart from the kinds of greeting.
const (
	signsCard    = 0x80
	signsTickets = 0x81
)

var errSignature = errors.New("it does not have the job's key")

func (k *Key) sign(purpose byte, b []byte) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte{purpose})
	mac.Write(b)
	return mac.Sum(nil)[:signatureSize]
}

// verify returns what was signed.
func (k *Key) verify(purpose byte, b []byte) ([]byte, error) {
	n := len(b) - signatureSize
	if n < 0 || !hmac.Equal(b[n:], k.sign(purpose, b[:n])) {
		return nil, errSignature
	}
	return b[:n], nil
}

func (g *Greeting) encode() []byte {
	b := make([]byte, 0, greetingSize+signatureSize)
	for _, id := range []Identity{g.From, g.To} {
		b = le.AppendUint32(le.AppendUint32(b, id.Rank), id.Incarnation)
	}
	return append(append(b, g.Caller[:]...), g.Callee[:]...)
}

// Seal returns the body of a Hello or a Welcome.
func (k *Key) Seal(kind Kind, g Greeting) []byte {
	b := g.encode()
	return append(b, k.sign(byte(kind), b)...)
}

// Unseal checks and decodes what Seal returned.
func (k *Key) Unseal(kind Kind, body []byte) (Greeting, error) {
	if len(body) != greetingSize+signatureSize {
		return Greeting{}, errMessage
	}
	b, err := k.verify(byte(kind), body)
	if err != nil {
		return Greeting{}, err
	}
	return Greeting{
		From: Identity{le.Uint32(b), le.Uint32(b[4:])}, To: Identity{le.Uint32(b[8:]), le.Uint32(b[12:])},
		Caller: Nonce(b[16:]), Callee: Nonce(b[32:]),
	}, nil
}

// Tickets returns what marks the messages to each end of the session that a
// Welcome offers. Neither is zero.
func (k *Key) Tickets(welcome Greeting) (toCaller, toCallee uint64) {
	b := k.sign(signsTickets, welcome.encode())
	return max(le.Uint64(b), 1), max(le.Uint64(b[8:]), 1)
}

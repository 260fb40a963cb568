package handshake

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
)

// version is the wire version of the handshake and of what streams send after it.
const version = 2

// MaxReason is the most bytes of a refusal's reason that reach the dialler.
const MaxReason = 200

// The messages, little-endian. The preamble is the same in every version.
//
//	preamble    "RLYD", version u32
//	identity    rank u32, incarnation u32, rail u32
//	challenge   preamble, nonce
//	hello       preamble, nonce, from identity, to identity, serial u64, proof
//	verdict     identity, serial u64, outcome u8, reason padded with zeros, proof
const (
	magic         = "RLYD"
	preambleSize  = len(magic) + 4
	nonceSize     = 32
	identitySize  = 12
	proofSize     = sha256.Size
	challengeSize = preambleSize + nonceSize
	helloSize     = challengeSize + 2*identitySize + 8 + proofSize
	verdictSize   = identitySize + 8 + 1 + MaxReason + proofSize
)

// The labels that keep each use of the key apart. None is a prefix of another.
const (
	diallerLabel  = "railyard dialler"
	acceptorLabel = "railyard acceptor"
	sessionLabel  = "railyard session"
)

var le = binary.LittleEndian

// A transcript is the key and every byte of the handshake so far.
type transcript struct {
	key  [32]byte
	seen []byte
}

func (t *transcript) sum(label string) []byte {
	mac := hmac.New(sha256.New, t.key[:])
	mac.Write([]byte(label))
	mac.Write(t.seen)
	return mac.Sum(nil)
}

// sign records a message's body, and returns it with its proof.
func (t *transcript) sign(label string, body []byte) []byte {
	t.seen = append(t.seen, body...)
	return append(body, t.sum(label)...)
}

// verify records a message's body, and reports whether its proof holds.
func (t *transcript) verify(label string, message []byte) bool {
	n := len(message) - proofSize
	t.seen = append(t.seen, message[:n]...)
	return hmac.Equal(message[n:], t.sum(label))
}

func (t *transcript) session(serial uint64) Session {
	return Session{Key: [32]byte(t.sum(sessionLabel)), Serial: serial}
}

func preamble() []byte { return le.AppendUint32([]byte(magic), version) }

// opening returns a preamble and a fresh nonce.
func opening() []byte {
	var nonce [nonceSize]byte
	rand.Read(nonce[:]) // It never fails.
	return append(preamble(), nonce[:]...)
}

// readOpening reads a message of size bytes that starts with a preamble. It
// gives up at the first wrong byte, since a stranger may never send the rest.
func readOpening(r io.Reader, size int) ([]byte, error) {
	message := make([]byte, size)
	for n := 0; n < size; {
		got, err := r.Read(message[n:])
		n += got
		if !strings.HasPrefix(magic, string(message[:min(n, len(magic))])) {
			return nil, fmt.Errorf("%w: it began with %q", ErrGarbage, message[:min(n, 16)])
		}
		if v := le.Uint32(message[len(magic):]); n >= preambleSize && v != version {
			return nil, fmt.Errorf("%w: %d, where ours is %d; build every rank from one release", ErrVersion, v, version)
		}
		if err != nil && n < size {
			return nil, err
		}
	}
	return message, nil
}

func (id Identity) valid() bool { return id.Rank >= 0 && id.Rank <= math.MaxInt32 }

func (id Identity) append(b []byte) []byte {
	b = le.AppendUint32(b, uint32(id.Rank))
	b = le.AppendUint32(b, id.Incarnation)
	return le.AppendUint32(b, id.Rail)
}

func parseIdentity(b []byte) Identity {
	return Identity{Rank: int(int32(le.Uint32(b))), Incarnation: le.Uint32(b[4:]), Rail: le.Uint32(b[8:])}
}

func (h Hello) body() []byte {
	return le.AppendUint64(h.To.append(h.From.append(opening())), h.Serial)
}

func parseHello(message []byte) Hello {
	b := message[challengeSize:]
	return Hello{From: parseIdentity(b), To: parseIdentity(b[identitySize:]), Serial: le.Uint64(b[2*identitySize:])}
}

type outcome uint8

const (
	refused outcome = iota
	deferred
	admitted
)

type verdict struct {
	from    Identity
	serial  uint64
	outcome outcome
	reason  string
}

func (v verdict) body() []byte {
	var reason [MaxReason]byte
	copy(reason[:], v.reason)
	b := le.AppendUint64(v.from.append(nil), v.serial)
	return append(append(b, byte(v.outcome)), reason[:]...)
}

func parseVerdict(message []byte) verdict {
	b := message[identitySize:]
	return verdict{
		from:    parseIdentity(message),
		serial:  le.Uint64(b),
		outcome: outcome(b[8]),
		reason:  strings.ToValidUTF8(string(bytes.TrimRight(b[9:9+MaxReason], "\x00")), ""),
	}
}

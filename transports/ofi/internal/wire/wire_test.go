package wire

import (
	"bytes"
	"net/netip"
	"reflect"
	"testing"
)

var (
	key      = &Key{1}
	greeting = Greeting{From: Identity{1, 2}, To: Identity{3, 4}, Caller: Nonce{5}, Callee: Nonce{6}}
	card     = Card{Host: "h", Provider: "tcp", Network: "10.0.0.0/8", Format: 2, IP: netip.MustParseAddr("10.0.0.1"), Address: []byte{1, 2, 3}, Seals: Remote{4, 5}, Salt: 6}
)

func TestSignaturesCoverEveryByteTheKeyAndThePurpose(t *testing.T) {
	hello, sealed := key.Seal(Hello, greeting), key.SealCard(card)
	if got, err := key.Unseal(Hello, hello); err != nil || got != greeting {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := key.UnsealCard(sealed); err != nil || !reflect.DeepEqual(got, card) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := key.Unseal(Welcome, hello); err == nil {
		t.Error("a Hello passed for a Welcome")
	}
	if _, err := (&Key{2}).Unseal(Hello, hello); err == nil {
		t.Error("another key was taken")
	}
	for _, b := range [][]byte{hello, sealed} {
		for i := range b {
			damaged := bytes.Clone(b)
			damaged[i] ^= 1
			_, asHello := key.Unseal(Hello, damaged)
			if _, asCard := key.UnsealCard(damaged); asHello == nil || asCard == nil {
				t.Fatalf("byte %d is not covered", i)
			}
		}
	}
}

func TestTicketsDependOnTheKeyAndBothNonces(t *testing.T) {
	seen := make(map[uint64]bool)
	add := func(k *Key, g Greeting) {
		a, b := k.Tickets(g)
		seen[a], seen[b] = true, true
	}
	caller, callee := greeting, greeting
	caller.Caller[15]++
	callee.Callee[15]++
	add(key, greeting)
	add(key, caller)
	add(key, callee)
	add(&Key{2}, greeting)
	if len(seen) != 8 {
		t.Errorf("%d different tickets of 8", len(seen))
	}
}

// FuzzMessage checks that whatever is decoded encodes to the same bytes.
func FuzzMessage(f *testing.F) {
	request := (&Request{Verb: Store, Tag: 3, Offset: 1, Size: 9, Start: 4, Length: 5}).Encode()
	answer := Answer{Tag: 3, Verdict: Stale}.Encode()
	seed := make([]byte, PrefixSize)
	Prefix{Ticket: 9, Sent: 1, Received: 2, Kind: Data}.Put(seed)
	f.Add(AppendRecord(AppendRecord(seed, Question, request[:], []byte("bytes")), Reply, answer[:], nil))
	f.Add(append(seed[:PrefixSize:PrefixSize], key.Seal(Hello, greeting)...))
	f.Fuzz(func(t *testing.T, message []byte) {
		prefix, body, err := Split(message)
		if err != nil {
			return
		}
		if g, err := key.Unseal(Hello, body); err == nil && g != greeting {
			t.Fatalf("%+v was forged", g)
		}
		again := make([]byte, PrefixSize)
		prefix.Put(again)
		for {
			kind, header, payload, rest, err := NextRecord(body)
			if err != nil {
				break
			}
			if q, err := DecodeRequest(header); err == nil && (q.Encode() != [RequestSize]byte(header) || q.Start+uint64(q.Length) > q.Size) {
				t.Fatalf("%x became %+v", header, q)
			}
			if a, err := DecodeAnswer(header); err == nil && a.Encode() != [AnswerSize]byte(header) {
				t.Fatalf("%x became %+v", header, a)
			}
			again, body = AppendRecord(again, kind, header, payload), rest
		}
		if !bytes.Equal(append(again, body...), message) {
			t.Fatalf("%x became %x", message, again)
		}
	})
}

func FuzzCard(f *testing.F) {
	sealed := key.SealCard(card)
	f.Add(sealed[:len(sealed)-signatureSize])
	f.Fuzz(func(t *testing.T, b []byte) {
		c, err := decodeCard(b)
		if err != nil {
			return
		}
		if again, err := key.UnsealCard(key.SealCard(c)); err != nil || !reflect.DeepEqual(again, c) {
			t.Fatalf("%+v became %+v, %v", c, again, err)
		}
	})
}

package control

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzRead(f *testing.F) {
	f.Add(Message{Kind: Abort, Rank: 3, Incarnation: 2, Number: -1, Body: []byte("why")}.Append(nil))
	f.Add(bytes.Repeat([]byte{0xff}, headerSize))
	f.Fuzz(func(t *testing.T, input []byte) {
		m, err := Read(bytes.NewReader(input))
		if err == nil && (len(m.Body) > MaxBody || m.Rank < 0 || !bytes.HasPrefix(input, m.Append(nil))) {
			t.Errorf("%x was read as %+v", input, m)
		}
	})
}

func TestBodyOverTheLimitIsRefused(t *testing.T) {
	for size, wantErr := range map[int]bool{MaxBody: false, MaxBody + 1: true} {
		if _, err := Read(bytes.NewReader(Message{Body: make([]byte, size)}.Append(nil))); (err != nil) != wantErr {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestReasonIsOneBoundedLine(t *testing.T) {
	if got := Reason(" a\n\tb\x1bc "); got != "a b c" {
		t.Errorf("got %q", got)
	}
	if got := Reason(strings.Repeat("é", MaxReason)); len(got) > MaxReason || !utf8.ValidString(got) {
		t.Errorf("got %d bytes: %q", len(got), got)
	}
}

func FuzzParseHandle(f *testing.F) {
	f.Add(Handle{Descriptor{3, 10}, Descriptor{4, 11}, Descriptor{5, 12}}.String())
	f.Fuzz(func(t *testing.T, text string) {
		if h, err := ParseHandle(text); err == nil && h.String() != text {
			t.Errorf("%q was read as %v", text, h)
		}
	})
}

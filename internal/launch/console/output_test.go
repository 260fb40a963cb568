package console

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestUnfinishedLines(t *testing.T) {
	var got strings.Builder
	s, _ := NewSinks(&got, io.Discard, nil)
	a, b := &Source{Tag: []byte("a:")}, &Source{Tag: []byte("b:")}
	s.CopyLines(iotest.OneByteReader(strings.NewReader("dos\r\n10%\r20%\r")), a)
	s.CopyLines(strings.NewReader("one\n\nhalf"), b)
	s.EndLine()
	if want := "a:dos\r\na:10%\ra:20%\r\nb:one\nb:\nb:half\n"; got.String() != want {
		t.Errorf("got %q, want %q", got.String(), want)
	}
}

func TestAnEndlessLinePassesUnchangedInBoundedMemory(t *testing.T) {
	want := strings.Repeat("\x00\xfe\xffx", maxLine)
	var got strings.Builder
	s, _ := NewSinks(writerFunc(func(p []byte) (int, error) {
		if len(p) > maxLine+busyBuffer {
			t.Errorf("%d bytes were held", len(p))
		}
		return got.Write(p)
	}), io.Discard, nil)
	s.CopyLines(strings.NewReader(want), &Source{})
	if got.String() != want {
		t.Errorf("%d bytes came out as %d others", len(want), got.Len())
	}
}

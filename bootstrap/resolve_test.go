package bootstrap

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"testing"

	"go.uber.org/atomic"
)

// answerDNS answers one query in DNS over a stream. A name that exists has the one
// address 127.0.0.1.
func answerDNS(conn net.Conn, exists bool) {
	defer conn.Close()
	be := binary.BigEndian
	var length uint16
	if binary.Read(conn, be, &length) != nil {
		return
	}
	message := make([]byte, length)
	if _, err := io.ReadFull(conn, message); err != nil {
		return
	}
	const header, typeA, answered, noSuchName = 12, 1, 0x8180, 3
	end := header
	for message[end] != 0 {
		end += 1 + int(message[end])
	}
	message = message[:end+5] // the name's last byte, the type and the class
	clear(message[6:header])
	be.PutUint16(message[2:], answered)
	switch {
	case !exists:
		message[3] |= noSuchName
	case be.Uint16(message[end+1:]) == typeA:
		message[7] = 1
		message = append(message, 0xc0, header, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1)
	}
	_, _ = conn.Write(append(be.AppendUint16(nil, uint16(len(message))), message...))
}

func TestARootWhoseNameDoesNotResolveYetIsWaitedFor(t *testing.T) {
	var queries atomic.Int32
	const unanswered = 8
	system := net.DefaultResolver
	defer func() { net.DefaultResolver = system }()
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go answerDNS(far, queries.Inc() > unanswered)
		return near, nil
	}}

	root := startRoot(t.Context(), listen(t), 2)
	_, port, _ := net.SplitHostPort(root.address)
	succeed(t, start(t.Context(), rootEnv("solver-0.solver.test.:"+port, 1, 2)), root.done)
	if queries.Load() <= unanswered {
		t.Errorf("the name was asked for only %d times", queries.Load())
	}
}

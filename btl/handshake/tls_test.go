package handshake

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

// overTLS returns what the server read and the errors of both ends.
func overTLS(t *testing.T, client func(net.Conn) (net.Conn, error), server Session) (read string, clientErr, serverErr error) {
	near, far := railtest.Connected(t)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer near.Close()
		var conn net.Conn
		conn, clientErr = client(near)
		if clientErr == nil {
			_, clientErr = io.WriteString(conn, "hello")
		}
	}()
	conn, serverErr := server.Server(t.Context(), far)
	if serverErr == nil {
		if state := conn.(secured).ConnectionState(); state.Version != tls.VersionTLS13 {
			t.Errorf("the version is %s", tls.VersionName(state.Version))
		}
		var text []byte
		text, serverErr = io.ReadAll(conn)
		read = string(text)
	}
	far.Close()
	<-done
	return read, clientErr, serverErr
}

func TestTLSJoinsOnlyTheTwoEndsOfOneSession(t *testing.T) {
	session, other := Session{Key: testKey}, Session{Key: [32]byte{9}}
	read, clientErr, serverErr := overTLS(t, func(c net.Conn) (net.Conn, error) { return session.Client(t.Context(), c) }, session)
	if read != "hello" || clientErr != nil || serverErr != nil {
		t.Errorf("within one session: %q, %v, %v", read, clientErr, serverErr)
	}

	read, clientErr, _ = overTLS(t, func(c net.Conn) (net.Conn, error) { return session.Client(t.Context(), c) }, other)
	if read != "" || !errors.Is(clientErr, errImpostor) {
		t.Errorf("a server of another session: %q, %v", read, clientErr)
	}

	read, _, serverErr = overTLS(t, func(c net.Conn) (net.Conn, error) {
		return session.secure(t.Context(), c, tls.Client, serverLabel, serverLabel)
	}, session)
	if read != "" || !errors.Is(serverErr, errImpostor) {
		t.Errorf("a client with the wrong key: %q, %v", read, serverErr)
	}

	read, _, serverErr = overTLS(t, func(c net.Conn) (net.Conn, error) {
		return tls.Client(c, &tls.Config{InsecureSkipVerify: true}), nil
	}, session)
	if read != "" || serverErr == nil {
		t.Errorf("a client with no key: %q, %v", read, serverErr)
	}
}

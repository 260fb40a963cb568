package handshake

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"net"
)

// The labels of the two ends' signing keys. Neither is a prefix of another label.
const (
	clientLabel = "railyard tls client"
	serverLabel = "railyard tls server"
)

var errImpostor = errors.New("TLS was answered by someone other than the end that shook hands")

// Client starts TLS 1.3 on conn, as the dialler of the handshake that gave s.
// After an error the caller closes conn.
//
// Each end signs with a key that is derived from the session's, and accepts only
// the one derived for the other. So TLS is bound to the identities that were just
// proved, there is no authority, name or date to check, and no stranger is shown
// a certificate. The traffic keys come from TLS's own ephemeral exchange, so a
// recording stays unreadable to whoever learns the job's key later.
func (s Session) Client(ctx context.Context, conn net.Conn) (net.Conn, error) {
	return s.secure(ctx, conn, tls.Client, clientLabel, serverLabel)
}

// Server is the acceptor's side of [Session.Client].
func (s Session) Server(ctx context.Context, conn net.Conn) (net.Conn, error) {
	return s.secure(ctx, conn, tls.Server, serverLabel, clientLabel)
}

func (s Session) secure(ctx context.Context, conn net.Conn, start func(net.Conn, *tls.Config) *tls.Conn, ours, theirs string) (net.Conn, error) {
	key, expected := s.signingKey(ours), s.signingKey(theirs).Public().(ed25519.PublicKey)
	blank := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, key.Public(), key)
	if err != nil {
		return nil, err
	}
	c := start(conn, &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // VerifyConnection takes the place of the chain's check.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !expected.Equal(state.PeerCertificates[0].PublicKey) {
				return errImpostor
			}
			return nil
		},
		DynamicRecordSizingDisabled: true,
	})
	if err := within(ctx, conn, c.Handshake); err != nil {
		return nil, err
	}
	return secured{c}, nil
}

func (s Session) signingKey(label string) ed25519.PrivateKey {
	t := transcript{key: s.Key}
	return ed25519.NewKeyFromSeed(t.sum(label))
}

// A secured connection closes without TLS's parting alert, whose write may block
// for seconds. What travels over it marks its own end.
type secured struct{ *tls.Conn }

func (c secured) Close() error { return c.NetConn().Close() }

package stream

import (
	"bytes"
	"errors"
	"net"
	"path/filepath"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

// records returns a record of the handshake and two encrypted ones, and what is sent for them.
func records() (made, sent []byte) {
	made = slices.Concat([]byte{22, 3, 1, 0, 2, 7, 7}, []byte{23, 3, 3, 0, 3, 23, 3, 3}, []byte{23, 3, 3, 1, 0}, make([]byte, 256))
	c := &underTLS{inline: true}
	_, _ = c.Write(made) // Inline, it cannot fail.
	return made, c.out
}

func readAll(sent []byte, step int) (got []byte, err error) {
	c, buf := &underTLS{inline: true, in: sent}, make([]byte, step)
	for err == nil {
		var n int
		n, err = c.Read(buf)
		got = append(got, buf[:n]...)
	}
	return got, err
}

func TestTLSGetsItsRecordsBackHoweverTheyAreCut(t *testing.T) {
	made, sent := records()
	for step := 1; step <= len(sent); step++ {
		if got, err := readAll(sent, step); !bytes.Equal(got, made) || !errors.Is(err, errNotYet{}) {
			t.Fatalf("in reads of %d bytes: got %v and %v", step, got, err)
		}
	}
}

func TestADamagedLengthOfARecordIsFoundAtOnce(t *testing.T) {
	const header = 7 // of the first encrypted record
	for bit := 8 * versionAt; bit < 8*recordHeaderSize; bit++ {
		_, sent := records()
		sent[header+bit/8] ^= 1 << (bit % 8)
		if got, err := readAll(sent[:header+recordHeaderSize], 3); len(got) >= header+recordHeaderSize || !errors.Is(err, errDamaged) {
			t.Errorf("with bit %d flipped, TLS got %d bytes and %v", bit, len(got), err)
		}
	}
}

func TestAutoTLSEncryptsWhatMayLeaveTheMachine(t *testing.T) {
	overUnix := func(c *Config) {
		c.Listener.Close()
		var err error
		if c.Listener, err = net.Listen("unix", filepath.Join(t.TempDir(), "s")); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		adjust               func(*Config)
		peer                 string
		private, checksummed bool
	}{
		"another machine": {func(*Config) {}, "192.0.2.1:1", true, false},
		"a name":          {func(*Config) {}, "localhost:1", true, false},
		"loopback":        {func(*Config) {}, "127.0.0.1:1", true, true},
		"a Unix socket":   {overUnix, "s", true, true},
		"an engine":       {drive, "192.0.2.1:1", false, true},
	} {
		job, cfg := railtest.Config(t, 0, 2, nil), overTCP(t, 1)[0]
		job.AutoTLS = true
		c.adjust(&cfg)
		m, err := New(job, cfg)
		if err != nil {
			t.Fatal(err)
		}
		reach, info := m.AddPeers([]btl.Peer{{Rank: 1, Cards: [][]byte{[]byte(c.peer)}}}), m.Info()
		if checksummed := !info.Intact || reach.NotIntact.Test(0); info.Confidential != c.private || checksummed != c.checksummed {
			t.Errorf("%s: the rail is private: %v, and needs checksums: %v", name, info.Confidential, checksummed)
		}
		m.Close()
	}
}

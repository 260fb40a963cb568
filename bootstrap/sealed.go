package bootstrap

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// maxRecord is the most bytes that one record holds.
const maxRecord = 16 << 10

// A side is one end of a sealed stream.
type side byte

const (
	rootSide side = iota
	guestSide
)

// A sealed stream encrypts and authenticates what passes over a connection, as
// records of a 32-bit length and AES-GCM text. The nonce is the writer's side and
// its count of records, so none can be replayed, reordered or reflected. One Read
// and one Write may overlap.
type sealed struct {
	conn           io.ReadWriter
	aead           cipher.AEAD
	side           side
	sent, received uint64
	unread         []byte
}

// seal needs a key that is used for no other connection.
func seal(conn io.ReadWriter, key [32]byte, s side) (*sealed, error) {
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		return nil, err
	}
	return &sealed{conn: conn, aead: aead, side: s}, nil
}

func nonce(writer side, count uint64) []byte {
	return binary.LittleEndian.AppendUint64([]byte{byte(writer), 0, 0, 0}, count)
}

func (s *sealed) Write(p []byte) (n int, err error) {
	for text := range slices.Chunk(p, maxRecord) {
		record := binary.LittleEndian.AppendUint32(nil, uint32(len(text)))
		record = s.aead.Seal(record, nonce(s.side, s.sent), text, nil)
		s.sent++
		if _, err := s.conn.Write(record); err != nil {
			return n, err
		}
		n += len(text)
	}
	return n, nil
}

func (s *sealed) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		var header [4]byte
		if _, err := io.ReadFull(s.conn, header[:]); err != nil {
			return 0, err
		}
		size := binary.LittleEndian.Uint32(header[:])
		if size == 0 || size > maxRecord {
			return 0, fmt.Errorf("a record has %d bytes, not from 1 to %d", size, maxRecord)
		}
		record := make([]byte, int(size)+s.aead.Overhead())
		if _, err := io.ReadFull(s.conn, record); err != nil {
			return 0, err
		}
		text, err := s.aead.Open(record[:0], nonce(s.side^1, s.received), record, nil)
		if err != nil {
			return 0, errors.New("a record was changed on its way")
		}
		s.received++
		s.unread = text
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

package link

import (
	"encoding/binary"
	"fmt"
	"io"
)

type frameKind byte

const (
	// A data frame has a message, whose sequence number is its word.
	data frameKind = iota + 1
	// A ping has the sender's time in its word. A pong repeats that, and has its sender's time as its body.
	ping
	pong
	// A goodbye is the last frame of an end that closes in good order.
	goodbye
)

// A frame is the unit of a connection. Its ack counts the messages that its sender has received.
type frame struct {
	kind      frameKind
	word, ack uint64
	body      []byte
}

const headerSize = 1 + 8 + 8 + 4

func (f frame) write(w io.Writer) error {
	header := append(make([]byte, 0, headerSize), byte(f.kind))
	header = binary.LittleEndian.AppendUint64(header, f.word)
	header = binary.LittleEndian.AppendUint64(header, f.ack)
	header = binary.LittleEndian.AppendUint32(header, uint32(len(f.body)))
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err := w.Write(f.body)
	return err
}

func readFrame(r io.Reader, limit int) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	length := binary.LittleEndian.Uint32(header[17:])
	if int64(length) > int64(limit) {
		return frame{}, fmt.Errorf("a message has %d bytes; the limit is %d", length, limit)
	}
	f := frame{frameKind(header[0]), binary.LittleEndian.Uint64(header[1:]), binary.LittleEndian.Uint64(header[9:]), make([]byte, length)}
	_, err := io.ReadFull(r, f.body)
	return f, err
}

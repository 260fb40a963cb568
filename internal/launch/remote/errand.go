package remote

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

const maxPath = 16 << 10

// An errandHeader is followed by the program's path and the payload.
type errandHeader struct {
	Local                      bool
	ProgramBytes, PayloadBytes uint32
}

func encodeErrand(local bool, program string, payload []byte) []byte {
	var b bytes.Buffer
	_ = binary.Write(&b, binary.BigEndian, errandHeader{local, uint32(len(program)), uint32(len(payload))})
	b.WriteString(program)
	b.Write(payload)
	return b.Bytes()
}

func decodeErrand(in io.Reader) (*Arrival, error) {
	var h errandHeader
	if err := binary.Read(in, binary.BigEndian, &h); err != nil {
		return nil, err
	}
	if h.ProgramBytes > maxPath || h.PayloadBytes > maxPayload {
		return nil, errors.New("the input is something else")
	}
	body := make([]byte, h.ProgramBytes+h.PayloadBytes)
	if _, err := io.ReadFull(in, body); err != nil {
		return nil, err
	}
	return &Arrival{Local: h.Local, Program: string(body[:h.ProgramBytes]), Payload: body[h.ProgramBytes:]}, nil
}

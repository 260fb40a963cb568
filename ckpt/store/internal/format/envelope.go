// Package format defines what the store writes, as docs/checkpoint-format.md
// describes it. Every later release must read it. The decoders trust nothing.
package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
)

// Version is the newest format that this release reads, and the one that it writes.
const Version = 2

// Limits on a manifest or an index.
const (
	MaxRecord   = 256 << 20 // bytes
	maxElements = 1 << 22   // of all its arrays together
	maxDepth    = 16
)

const (
	manifestMagic = "RYCKPTMF"
	indexMagic    = "RYCKPTIX"
	headerSize    = 12 // the magic and the version
)

// seal wraps a record in the envelope, which no version will change.
func seal[T any](magic string, record *T) ([]byte, error) {
	buf := bytes.NewBuffer(binary.LittleEndian.AppendUint32([]byte(magic), Version))
	enc := msgpack.NewEncoder(buf)
	enc.UseCompactInts(true)
	if err := enc.Encode(record); err != nil {
		return nil, err
	}
	data := binary.LittleEndian.AppendUint32(buf.Bytes(), Sum(buf.Bytes()))
	if _, err := body(magic, data); err != nil { // never write what cannot be read
		return nil, fault.Invalid("too much to describe: %s", err.Error())
	}
	return data, nil
}

// body returns what is in an envelope, once it is known to be safe to decode.
func body(magic string, data []byte) ([]byte, error) {
	if len(data) > MaxRecord {
		return nil, fault.Damaged("it has %d bytes; the limit is %d", len(data), MaxRecord)
	}
	end := len(data) - SumSize
	if end < headerSize || string(data[:len(magic)]) != magic || Sum(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, fault.Damaged("its checksum does not match")
	}
	switch version := binary.LittleEndian.Uint32(data[len(magic):]); {
	case version > Version:
		return nil, fmt.Errorf("%w: version %d, and this release of Railyard reads up to %d", fault.ErrNewerFormat, version, Version)
	case version == 0:
		return nil, fault.Damaged("there is no version 0")
	}
	rest := bytes.NewReader(data[headerSize:end])
	s := scanner{msgpack.NewDecoder(rest), maxElements}
	if err := s.value(maxDepth); err != nil {
		return nil, fault.Damaged("%w", err)
	} else if rest.Len() > 0 {
		return nil, fault.Damaged("%d bytes follow its end", rest.Len())
	}
	return data[headerSize:end], nil
}

func unseal[T any](magic string, data []byte) (*T, error) {
	encoded, err := body(magic, data)
	if err != nil {
		return nil, err
	}
	record := new(T)
	if err := msgpack.Unmarshal(encoded, record); err != nil {
		return nil, fault.Damaged("%w", err)
	}
	return record, nil
}

// A scanner walks msgpack before it is decoded, because the decoder allocates
// for any length that it is told, and recurses to any depth.
type scanner struct {
	*msgpack.Decoder
	elements int // that may still come
}

func (s *scanner) value(depth int) error {
	code, err := s.PeekCode()
	n := 0
	switch {
	case err != nil:
	case depth == 0:
		err = fmt.Errorf("it is nested more than %d deep", maxDepth)
	case msgpcode.IsExt(code):
		err = errors.New("it has an extension type")
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		n, err = s.DecodeArrayLen()
		s.elements -= n
		if s.elements < 0 {
			err = fmt.Errorf("its lists have more than %d elements", maxElements)
		}
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		n, err = s.DecodeMapLen()
		n *= 2
	default:
		err = s.Skip()
	}
	for ; n > 0 && err == nil; n-- {
		err = s.value(depth - 1)
	}
	return err
}

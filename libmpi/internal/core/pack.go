package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// A packedArea is the program's memory for packed data, with its place in it.
type packedArea struct {
	addr     abi.Addr
	size     int
	position abi.Int
}

// next returns the n bytes at the position, which it leaves as it is.
func (a packedArea) next(n int) ([]byte, error) {
	at := a.position.Get()
	switch {
	case a.size < 0:
		return nil, fault.New(abi.ERR_COUNT, "the size %d of the packed buffer is negative", a.size)
	case at < 0 || at > a.size:
		return nil, fault.New(abi.ERR_ARG, "the position %d is outside the packed buffer of %d bytes", at, a.size)
	case n > a.size-at:
		return nil, fault.New(abi.ERR_TRUNCATE, "the data takes %d bytes, and the packed buffer has %d after position %d", n, a.size-at, at)
	case n > 0 && a.addr.IsNull():
		return nil, fault.New(abi.ERR_BUFFER, "the packed buffer is NULL")
	}
	return a.addr.Add(at).Bytes(n), nil
}

// use calls move with the next n bytes, and advances the position if that succeeds.
func (a packedArea) use(n int, move func(packed []byte) error) error {
	packed, err := a.next(n)
	if err != nil {
		return err
	}
	if err := move(packed); err != nil {
		return err
	}
	a.position.Set(a.position.Get() + n)
	return nil
}

// Pack is MPI_Pack. The packed form is that of a message, with no header.
func (l *Library) Pack(from abi.Addr, count int, t *Datatype, to abi.Addr, room int, position abi.Int, _ *Comm) error {
	size, err := checkBuffer(from, count, t)
	if err != nil {
		return err
	}
	return packedArea{to, room, position}.use(size, func(packed []byte) error {
		t.Pack(packed, from, count)
		return nil
	})
}

// Unpack is MPI_Unpack.
func (l *Library) Unpack(from abi.Addr, length int, position abi.Int, to abi.Addr, count int, t *Datatype, _ *Comm) error {
	size, err := checkBuffer(to, count, t)
	if err != nil {
		return err
	}
	return packedArea{from, length, position}.use(size, func(packed []byte) error {
		t.Unpack(packed, to, count)
		return nil
	})
}

// PackSize is MPI_Pack_size.
func (l *Library) PackSize(count int, t *Datatype, _ *Comm, out abi.Int) error {
	size, err := t.PackedSize(count)
	if err != nil {
		return err
	}
	out.Set(size)
	return nil
}

// externalSize returns the bytes that count elements take in a data representation.
func externalSize(representation string, count int, t *Datatype) (int, error) {
	if representation != "external32" {
		return 0, fault.New(abi.ERR_UNSUPPORTED_DATAREP, "the data representation %q is unknown: the only one is \"external32\"", representation)
	}
	if _, err := t.PackedSize(count); err != nil {
		return 0, err
	}
	return count * t.ExternalSize(), nil
}

// PackExternal is MPI_Pack_external.
func (l *Library) PackExternal(representation string, from abi.Addr, count int, t *Datatype, to abi.Addr, room int, position abi.Int) error {
	size, err := externalSize(representation, count, t)
	if err != nil {
		return err
	}
	return packedArea{to, room, position}.use(size, func(external []byte) error {
		b, err := sendBuffer(from, count, t)
		if err != nil {
			return err
		}
		defer b.Release()
		return t.ToExternal(external, b.Bytes)
	})
}

// UnpackExternal is MPI_Unpack_external.
func (l *Library) UnpackExternal(representation string, from abi.Addr, length int, position abi.Int, to abi.Addr, count int, t *Datatype) error {
	size, err := externalSize(representation, count, t)
	if err != nil {
		return err
	}
	return packedArea{from, length, position}.use(size, func(external []byte) error {
		b, err := recvBuffer(to, count, t)
		if err != nil {
			return err
		}
		defer b.Release()
		t.FromExternal(b.Bytes, external)
		b.Unpack(len(b.Bytes))
		return nil
	})
}

// PackExternalSize is MPI_Pack_external_size.
func (l *Library) PackExternalSize(representation string, count int, t *Datatype, out abi.Int) error {
	size, err := externalSize(representation, count, t)
	if err != nil {
		return err
	}
	out.Set(size)
	return nil
}

package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// An envelope is the peer and the tag of a message, as package mpi writes them.
type envelope struct{ peer, tag int }

// envelopeTo checks the destination and the tag of a send.
func (c *Comm) envelopeTo(dest, tag int) (envelope, error) {
	switch {
	case dest == abi.PROC_NULL:
		dest = mpi.ProcNull
	case uint(dest) >= uint(c.addressees()):
		return envelope{}, fault.New(abi.ERR_RANK, "rank %d is not from 0 to %d, or MPI_PROC_NULL", dest, c.addressees()-1)
	}
	if uint(tag) > mpi.MaxTag {
		return envelope{}, fault.New(abi.ERR_TAG, "the tag %d is not from 0 to %d", tag, mpi.MaxTag)
	}
	return envelope{dest, tag}, nil
}

// envelopeFrom checks the source and the tag of a receive or a probe.
func (c *Comm) envelopeFrom(source, tag int) (envelope, error) {
	switch {
	case source == abi.ANY_SOURCE:
		source = mpi.AnySource
	case source == abi.PROC_NULL:
		source = mpi.ProcNull
	case uint(source) >= uint(c.addressees()):
		return envelope{}, fault.New(abi.ERR_RANK, "rank %d is not from 0 to %d, MPI_ANY_SOURCE or MPI_PROC_NULL", source, c.addressees()-1)
	}
	switch {
	case tag == abi.ANY_TAG:
		tag = mpi.AnyTag
	case uint(tag) > mpi.MaxTag:
		return envelope{}, fault.New(abi.ERR_TAG, "the tag %d is not from 0 to %d, or MPI_ANY_TAG", tag, mpi.MaxTag)
	}
	return envelope{source, tag}, nil
}

// addressees returns the number of ranks that a message can name.
func (c *Comm) addressees() int {
	if n := c.mpi.RemoteSize(); n > 0 {
		return n
	}
	return c.mpi.Size()
}
